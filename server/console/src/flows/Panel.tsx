import { X, type LucideIcon } from "lucide-react";
import type { KeyboardEvent, ReactNode } from "react";

import { IconButton } from "../ui/Button";
import type { Tone } from "../ui/feedback";
import { Split } from "../ui/Split";
import { KindIcon } from "./canvas/NodeCard";
import "./flows.css";

interface WorkbenchProps {
  canvas: ReactNode;
  panel: ReactNode;
  /** On a narrow window, the panel comes forward whenever this changes. */
  reveal: unknown;
  onEscape: () => void;
  onDelete?: () => void;
}

const PICKABLE = ".react-flow__node, .research-card";

/** A canvas, and a panel for what is selected on it. Enter takes the focus there, and Escape back. */
export function Workbench({ canvas, panel, reveal, onEscape, onDelete }: WorkbenchProps) {
  function onKeyDown({ key, target, currentTarget: bench }: KeyboardEvent<HTMLElement>) {
    // React's events also rise from dialogs and menus.
    if (!(target instanceof Element) || !bench.contains(target)) return;
    if (key === "Enter" && target.matches(PICKABLE))
      requestAnimationFrame(() => bench.querySelector<HTMLElement>(".panel-title")?.focus());
    if (key === "Escape") {
      bench.querySelector<HTMLElement>(`:is(${PICKABLE}).selected`)?.focus();
      onEscape();
    }
    if (["Delete", "Backspace"].includes(key) && target.matches(".canvas, .selected")) onDelete?.();
  }
  return (
    <div className="workbench" onKeyDown={onKeyDown}>
      <Split
        columns="minmax(0, 1fr) clamp(320px, 32%, 460px)"
        reveal={reveal}
        panes={[
          { label: "Canvas", content: canvas },
          { label: "Details", content: panel },
        ]}
      />
    </div>
  );
}

interface PanelProps {
  title: string;
  kind?: { icon: LucideIcon; tone: Tone };
  actions?: ReactNode;
  onClose?: () => void;
  children: ReactNode;
}

export function Panel({ title, kind, actions, onClose, children }: PanelProps) {
  return (
    <>
      <div className="toolbar row panel-head">
        {kind && <KindIcon {...kind} />}
        <h2 className="panel-title grow truncate" tabIndex={-1}>
          {title}
        </h2>
        {actions}
        {onClose && <IconButton compact icon={X} label="Close details" onPress={onClose} />}
      </div>
      <div className="panel-body stack" tabIndex={0}>
        {children}
      </div>
    </>
  );
}

export function Group({
  title,
  action,
  children,
}: {
  title: string;
  action?: ReactNode;
  children: ReactNode;
}) {
  return (
    <div className="stack tight">
      <div className="row">
        <h3 className="field-label grow">{title}</h3>
        {action}
      </div>
      {children}
    </div>
  );
}
