import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";

interface PageProps {
  title: string;
  parent?: { to: string; label: string };
  /** Beside the title. */
  badge?: ReactNode;
  actions?: ReactNode;
  /** The content gets the whole area, with no padding, and does its own scrolling. */
  fill?: boolean;
  children: ReactNode;
}

export function Page({ title, parent, badge, actions, fill, children }: PageProps) {
  return (
    <div className="page">
      <title>{`${title} · Locum`}</title>
      <div className="page-header">
        <div className="row">
          {parent && (
            <>
              <Link className="page-parent" to={parent.to}>
                {parent.label}
              </Link>
              <ChevronRight className="muted" />
            </>
          )}
          <h1 className="truncate">{title}</h1>
          {badge}
        </div>
        {actions && <div className="row wrap">{actions}</div>}
      </div>
      <div className="page-body">{fill ? children : <div className="page-column stack">{children}</div>}</div>
    </div>
  );
}
