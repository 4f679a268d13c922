import { LoaderCircle, Repeat2 } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";

import type { Run, TraceEntry } from "../../api/types";
import { Button } from "../../ui/Button";
import { Segments } from "../../ui/fields";
import { Canvas, type Selection } from "../canvas/Canvas";
import { useDrawing } from "../canvas/drawing";
import { holds } from "../canvas/loops";
import { LoopTag } from "../canvas/Loops";
import { MarkView, type Mark } from "../canvas/NodeCard";
import { nodeName, nodeOf, type FlowDocument, type FlowEdge, type FlowNode } from "../document";
import { KINDS } from "../kinds";
import { Group, Panel, Workbench } from "../Panel";
import { useSelection } from "../useSelection";
import { Executions, SourceView } from "./Details";
import { Overview } from "./Overview";
import { cardsIn, roundsOf, type Round } from "./research";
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

type Picked = Selection & { card?: string };

const showsResearch = ({ document, sub_flows }: FlowRun) =>
  [document, ...Object.values(sub_flows)].some(({ nodes }) => nodes.some(({ shows }) => shows));

export function RunView(props: Props) {
  const { run, flow, trace } = props;
  const { document, sub_flows, added } = flow;
  const [view, setView] = useState(showsResearch(flow) ? "research" : "flow");
  const { selection, picks, select } = useSelection<Picked>();
  const isAtRest = ["paused", "ended"].includes(flow.status) || run.status === "requires_action";
  const isLive = flow.status !== "ended";
  const executions = useMemo(() => executionsOf(trace), [trace]);
  const marks = useMemo(() => marksOf(executions, isAtRest), [executions, isAtRest]);
  const rounds = useMemo(
    () => roundsOf(trace, { document, sub_flows, added }),
    [trace, document, sub_flows, added],
  );
  const isPicked = Object.keys(selection).length > 0;
  const call = run.required_action ? "Respond" : run.status === "completed" && isPicked && "Show the answer";
  const shared = { selection, executions, onSelect: select };

  function show(next: string) {
    setView(next);
    select({});
  }
  const canvas = (
    <>
      <div className="toolbar row canvas-bar">
        <Segments label="Drawing" options={VIEWS} value={view} onChange={show} />
        <div className="row grow verdict muted small" role="status">
          {call ? (
            <Button compact onPress={() => select({}, true)}>
              {call}
            </Button>
          ) : (
            !isAtRest && <Activity {...props} />
          )}
        </div>
      </div>
      {view === "flow" ? (
        <LitCanvas {...shared} document={document} marks={marks} />
      ) : (
        <ResearchGraph
          {...{ rounds, isLive }}
          selected={selection.card}
          onSelect={(card) => select({ card })}
        />
      )}
    </>
  );
  const steps = isLive && view === "research" && (
    <Steps nodes={document.nodes} marks={marks} onSelect={select} />
  );
  const panel = <SidePanel {...props} {...shared} rounds={rounds} steps={steps} />;
  return <Workbench {...{ canvas, panel }} reveal={picks} onEscape={() => select({})} />;
}

interface Shared {
  selection: Picked;
  executions: Map<string, TraceEntry[]>;
  onSelect: (selection: Picked) => void;
}

function LitCanvas({ executions, ...props }: Shared & { document: FlowDocument; marks: Map<string, Mark> }) {
  const drawing = useDrawing(props.document);
  function tag(edge: FlowEdge, at: number) {
    const own = drawing.frames.find(({ loop }) => loop.edge === at);
    const depth = drawing.frames.filter(({ loop }) => own && holds(loop, own.loop)).length;
    const pass = executions.get(edge.to)?.at(-1)?.iteration[depth - 1];
    return <LoopTag edge={edge} pass={pass} onPress={() => props.onSelect({ edge: at })} />;
  }
  return <Canvas {...props} drawing={drawing} tag={tag} />;
}

function SidePanel({
  selection,
  executions,
  onSelect,
  rounds,
  steps,
  ...props
}: Props & Shared & { rounds: Round[]; steps: ReactNode }) {
  const close = () => onSelect({});
  const card = rounds.flatMap(cardsIn).find(({ id }) => id === selection.card);
  if (card)
    return (
      <Panel key={card.id} title={CARD_KINDS[card.kind].label} kind={CARD_KINDS[card.kind]} onClose={close}>
        {card.source && <SourceView source={card.source} />}
        <Executions {...props} executions={card.entries} first={card.entries[0]} />
      </Panel>
    );

  const node = nodeOf(props.flow.document, selection.node);
  const edge = props.flow.document.edges?.[selection.edge ?? -1];
  const name = edge ? `${edge.from}>${edge.to}` : node?.id;
  if (!name) return <Overview {...props} steps={steps} />;
  const own = executions.get(name) ?? [];
  return (
    <Panel
      key={name}
      title={node ? nodeName(node) : "Loop"}
      kind={node ? KINDS[node.type] : LOOP}
      onClose={close}
    >
      {edge && !own.length && <p className="muted">No pass has finished.</p>}
      <Executions {...props} executions={own} first={own.at(-1)} node={node} />
    </Panel>
  );
}

/** The nodes as a list, so that they light up beside the research too. */
function Steps({
  nodes,
  marks,
  onSelect,
}: { nodes: FlowNode[]; marks: Map<string, Mark> } & Pick<Shared, "onSelect">) {
  return (
    <Group title="Steps">
      <div>
        {nodes.map((node) => {
          const mark = marks.get(node.id);
          return (
            <button
              key={node.id}
              className="row step"
              data-tone={mark?.tone}
              onClick={() => onSelect({ node: node.id })}
            >
              <span className="grow truncate">{nodeName(node)}</span>
              {mark && <MarkView mark={mark} />}
            </button>
          );
        })}
      </div>
    </Group>
  );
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
