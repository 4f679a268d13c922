import { CircleAlert, CircleCheck, Info, LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

import { Button } from "./Button";
import { words } from "./format";

export type Tone = "neutral" | "accent" | "success" | "warning" | "danger" | "info";

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

const TONES: Record<string, Tone> = {
  completed: "success",
  in_progress: "info",
  running: "info",
  queued: "info",
  requires_action: "warning",
  incomplete: "warning",
  denied: "warning",
  unknown: "warning",
  expired: "warning",
  failed: "danger",
};

export const toneOf = (status: string) => TONES[status] ?? "neutral";

/** The status of a run, a step, a trace entry or a file. */
export function Status({ status }: { status: string }) {
  const tone = toneOf(status);
  return (
    <Badge tone={tone}>
      {tone === "info" && <LoaderCircle className="spin" />}
      {words(status)}
    </Badge>
  );
}

export function Notice({
  tone = "info",
  action,
  children,
}: {
  tone?: Tone;
  action?: ReactNode;
  children: ReactNode;
}) {
  const Icon =
    tone === "success" ? CircleCheck : tone === "danger" || tone === "warning" ? CircleAlert : Info;
  return (
    <div className="notice" data-tone={tone} role={tone === "danger" ? "alert" : "status"}>
      <Icon />
      <div className="grow">{children}</div>
      {action}
    </div>
  );
}

export function ErrorNotice({
  error,
  onRetry,
}: {
  error: { message: string } | null | undefined;
  onRetry?: () => unknown;
}) {
  if (!error) return null;
  const retry = onRetry && (
    <Button compact onPress={() => void onRetry()}>
      Try again
    </Button>
  );
  return (
    <Notice tone="danger" action={retry}>
      {error.message}
    </Notice>
  );
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  action?: ReactNode;
  /** What to do next. */
  children: ReactNode;
}

export function Empty({ icon: Icon, title, action, children }: EmptyProps) {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      <p className="muted">{children}</p>
      {action && <div className="row wrap">{action}</div>}
    </div>
  );
}

export function Loading() {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <LoaderCircle className="spin" />
    </div>
  );
}

interface LoadedProps<T> {
  query: { data: T | undefined; error: Error | null; refetch: () => unknown };
  children: (data: T) => ReactNode;
}

/** A query's data, or else its error or a spinner. */
export function Loaded<T>({ query, children }: LoadedProps<T>) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <ErrorNotice error={query.error} onRetry={query.refetch} /> : <Loading />;
}
