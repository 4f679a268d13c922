import { Handle, Position, type Node, type NodeProps } from "@xyflow/react";
import { CircleAlert, CircleCheck, LoaderCircle, type LucideIcon } from "lucide-react";

import { useApi } from "../../api/queries";
import type { Tone } from "../../ui/feedback";
import { flowName, flowRoute, nodeName, type Flow, type FlowNode } from "../document";
import { KINDS } from "../kinds";

/** What validation, a draft or a run has to say about a node. */
export interface Mark {
  tone: Tone;
  /** For screen readers. */
  label: string;
  /** Shown beside the tone's icon. */
  text?: string;
}

export type Card = Node<{ node: FlowNode; mark?: Mark }, "card">;

const GIST = 60;
const ICONS: Partial<Record<Tone, LucideIcon>> = {
  info: LoaderCircle,
  success: CircleCheck,
  warning: CircleAlert,
  danger: CircleAlert,
};

export function KindIcon({ icon: Icon, tone }: { icon: LucideIcon; tone: Tone }) {
  return (
    <span className="kind-icon" data-tone={tone}>
      <Icon />
    </span>
  );
}

export function MarkView({ mark: { tone, label, text } }: { mark: Mark }) {
  const Icon = ICONS[tone];
  return (
    <span className="node-mark">
      {text}
      {text !== label && <span className="visually-hidden">{label}</span>}
      {Icon && <Icon className={tone === "info" ? "spin" : undefined} />}
    </span>
  );
}

function gistOf(node: FlowNode) {
  const main = node[KINDS[node.type].main[0]?.name ?? ""];
  return (typeof main === "string" ? main : JSON.stringify(main ?? "")).slice(0, GIST);
}

export function NodeCard({ data: { node, mark }, isConnectable }: NodeProps<Card>) {
  const kind = KINDS[node.type];
  const inner = useApi<Flow>(node.flow_id && flowRoute(node.flow_id)).data;
  const gist = inner ? flowName(inner) : gistOf(node);
  const notes = [node.label && node.id, node.each && "for each", node.when && "if", !node.label && gist];
  return (
    <div className="node-card" data-tone={mark?.tone}>
      <Handle type="target" position={Position.Top} isConnectable={isConnectable} />
      <KindIcon {...kind} />
      <span className="grow">
        <strong className="truncate">{nodeName(node)}</strong>
        <span className="visually-hidden">{kind.label}</span>
        <span className="row">
          <span className="muted grow truncate">{notes.filter(Boolean).join(" · ")}</span>
          {mark && <MarkView mark={mark} />}
        </span>
      </span>
      <Handle type="source" position={Position.Bottom} isConnectable={isConnectable} />
    </div>
  );
}
