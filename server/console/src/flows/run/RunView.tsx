import { LoaderCircle, Repeat2 } from "lucide-react";
import { useMemo, useState } from "react";

import type { Run, TraceEntry } from "../../api/types";
import { Button } from "../../ui/Button";
import { Segments } from "../../ui/fields";
import { Canvas, type Selection } from "../canvas/Canvas";
import { useDrawing } from "../canvas/drawing";
import { holds } from "../canvas/loops";
import { LoopTag } from "../canvas/Loops";
import { nodeName, nodeOf, type FlowEdge } from "../document";
import { KINDS } from "../kinds";
import { Panel, Workbench } from "../Panel";
import { useSelection } from "../useSelection";
import { Executions, SourceView } from "./Details";
import { Overview } from "./Overview";
import { roundsOf } from "./research";
import { CARD_KINDS, ResearchGraph } from "./ResearchGraph";
import { executionsOf, marksOf, nodeAt, type FlowRun } from "./state";
import type { Steering } from "./useFlowRun";
import "./run.css";

const VIEWS = [
  { id: "research", label: "Research" },
  { id: "flow", label: "Flow" },
];
const LOOP = { icon: Repeat2, tone: "accent" } as const;

interface Props {
  run: Run;
  flow: FlowRun;
  trace: TraceEntry[];
  steering: Steering;
}

const loopName = ({ from, to }: FlowEdge) => `${from}>${to}`;

export function RunView({ run, flow, trace, steering }: Props) {
  const { document, sub_flows, added } = flow;
  const showsFindings = [document, ...Object.values(sub_flows)].some(({ nodes }) =>
    nodes.some(({ shows }) => shows),
  );
  const [view, setView] = useState(showsFindings ? "research" : "flow");
  const { selection, picks, select } = useSelection<Selection & { card: string }>();
  const isAtRest = ["paused", "ended"].includes(flow.status) || run.status === "requires_action";
  const drawing = useDrawing(document);
  const executions = useMemo(() => executionsOf(trace), [trace]);
  const marks = useMemo(() => marksOf(executions, isAtRest), [executions, isAtRest]);
  const rounds = useMemo(
    () => roundsOf(trace, { document, sub_flows, added }),
    [trace, document, sub_flows, added],
  );

  function tag(at: number) {
    const edge = document.edges?.[at];
    if (!edge) return null;
    const own = drawing.frames.find(({ loop }) => loop.edge === at);
    const depth = drawing.frames.filter(({ loop }) => own && holds(loop, own.loop)).length;
    const pass = executions.get(edge.to)?.at(-1)?.iteration[depth - 1];
    return <LoopTag edge={edge} pass={pass} onPress={() => select({ edge: at })} />;
  }

  const isAnswerHidden = run.status === "completed" && Object.keys(selection).length > 0;
  const call = run.required_action ? "Respond" : isAnswerHidden && "Show the answer";
  const canvas = (
    <>
      <div className="toolbar row canvas-bar">
        <Segments
          label="Drawing"
          options={VIEWS}
          value={view}
          onChange={(next) => {
            setView(next);
            select({});
          }}
        />
        <div className="row grow verdict muted small" role="status">
          {call ? (
            <Button compact variant="primary" onPress={() => select({}, true)}>
              {call}
            </Button>
          ) : (
            !isAtRest && <Activity flow={flow} trace={trace} />
          )}
        </div>
      </div>
      {view === "flow" ? (
        <Canvas {...{ document, drawing, marks, selection, tag }} onSelect={select} />
      ) : (
        <ResearchGraph
          rounds={rounds}
          isLive={flow.status !== "ended"}
          selected={selection.card}
          onSelect={(card) => select({ card })}
        />
      )}
    </>
  );

  const shared = { flow, steering, trace };
  const close = () => select({});
  const node = nodeOf(document, selection.node);
  const edge = document.edges?.[selection.edge ?? -1];
  const own = executions.get(edge ? loopName(edge) : (node?.id ?? "")) ?? [];
  const card = rounds
    .flatMap(({ queries, sources, findings, decision }) => [...queries, ...sources, ...findings, decision])
    .find((each) => each && each.id === selection.card);
  const panel = card ? (
    <Panel key={card.id} title={CARD_KINDS[card.kind].label} kind={CARD_KINDS[card.kind]} onClose={close}>
      {card.source && <SourceView source={card.source} />}
      <Executions {...shared} executions={card.entries} first={card.entries[0]} />
    </Panel>
  ) : (node ?? edge) ? (
    <Panel
      key={node?.id ?? selection.edge}
      title={node ? nodeName(node) : "Loop"}
      kind={node ? KINDS[node.type] : LOOP}
      onClose={close}
    >
      {edge && !own.length && <p className="muted">No pass has finished.</p>}
      <Executions {...shared} executions={own} first={own.at(-1)} node={node} />
    </Panel>
  ) : (
    <Overview {...{ run, flow, steering }} />
  );

  return <Workbench {...{ canvas, panel }} reveal={picks} onEscape={close} />;
}

function Activity({ flow, trace }: Pick<Props, "flow" | "trace">) {
  const nodes = trace.flatMap(({ id, status }) => (status === "running" ? (nodeAt(flow, id) ?? []) : []));
  return (
    <>
      <LoaderCircle className="spin" />
      <span className="truncate">{[...new Set(nodes.map(nodeName))].join(", ") || "At work"}…</span>
    </>
  );
}
