import { ViewportPortal } from "@xyflow/react";
import { Repeat2 } from "lucide-react";
import type { ReactNode } from "react";
import * as Aria from "react-aria-components";

import { number } from "../../ui/format";
import type { FlowEdge } from "../document";
import type { Frame } from "./geometry";

const TAG_INSET = 12;

interface Props {
  frames: Frame[];
  edges: FlowEdge[];
  tag: (edge: FlowEdge, at: number) => ReactNode;
}

export function Loops({ frames, edges, tag }: Props) {
  function tagOf(at: number) {
    const edge = edges[at];
    return edge && tag(edge, at);
  }
  return (
    <ViewportPortal>
      <svg className="loop-frames" aria-hidden>
        {frames.toReversed().map(({ loop, box, path }) => (
          <g key={loop.edge}>
            <rect {...box} rx={16} />
            <path d={path} />
          </g>
        ))}
      </svg>
      {frames.map(({ loop, box: { x, y, width } }) => (
        <div
          key={loop.edge}
          className="loop-place nopan"
          style={{ left: x + TAG_INSET, top: y, width: width - 2 * TAG_INSET }}
        >
          {tagOf(loop.edge)}
        </div>
      ))}
    </ViewportPortal>
  );
}

interface TagProps {
  edge: FlowEdge;
  /** The pass that a run has reached. */
  pass?: number;
  isFaulty?: boolean;
  onPress?: () => void;
}

export function LoopTag({ edge: { from, to, loop }, pass, isFaulty, onPress }: TagProps) {
  if (!loop) return null;
  const most = number(loop.max_iterations);
  return (
    <Aria.Button className="loop-tag" data-tone={isFaulty ? "danger" : "accent"} onPress={onPress}>
      <Repeat2 />
      <span className="visually-hidden">{`Loop from ${from} to ${to}:`}</span>
      <strong>{pass ? `Pass ${pass} of ${most}` : `${loop.while ? "Up to " : ""}${most}×`}</strong>
      {loop.while && <span className="truncate">while {loop.while}</span>}
    </Aria.Button>
  );
}
