import { Spline, Trash2, Workflow } from "lucide-react";
import { useMemo, useState } from "react";

import { Button } from "../../ui/Button";
import { Empty, ErrorNotice } from "../../ui/feedback";
import { count } from "../../ui/format";
import { Canvas, type Selection } from "../canvas/Canvas";
import { useDrawing } from "../canvas/drawing";
import type { Mark } from "../canvas/NodeCard";
import { nodeOf, RESEARCH, unplaced, type NodeType, type Problem } from "../document";
import { Panel, Workbench } from "../Panel";
import { useSelection } from "../useSelection";
import { connected, freeId, moved, withNode, withoutEdge, withoutNode } from "./edits";
import { FlowPanel } from "./FlowPanel";
import { LoopEditor } from "./LoopEditor";
import { NodePanel } from "./NodePanel";
import { Toolbar, Verdict } from "./Toolbar";
import { useReport, type useEditing } from "./useEditing";

const NO_PROBLEMS: Problem[] = [];

type Editing = ReturnType<typeof useEditing>;

export function Editor({ id, editing }: { id: string | undefined; editing: Editing }) {
  const { document, edit } = editing;
  const { selection, picks, select } = useSelection<Selection>();
  const [epoch, setEpoch] = useState(0);
  const report = useReport(document, id);
  const isEmpty = !document.nodes.length;
  const problems = (!isEmpty && report.data?.problems) || NO_PROBLEMS;
  const shared = { document, edit, problems, selection, onSelect: select };

  function add(type: NodeType) {
    const added = freeId(document, type);
    edit((now) => withNode(now, added, type, selection.node));
    select({ node: added });
  }
  function remove() {
    const { node, edge } = selection;
    if (node !== undefined) edit((now) => withoutNode(now, node));
    if (edge !== undefined) edit((now) => withoutEdge(now, edge));
    select({});
  }
  function tidy() {
    edit((now) => (now.nodes.some(({ position }) => position) ? unplaced(now) : now));
    setEpoch(epoch + 1);
  }

  const canvas = (
    <>
      <Toolbar {...editing} onAdd={add} onTidy={tidy}>
        <Verdict
          calls={isEmpty ? null : report.data?.max_model_calls}
          problems={problems}
          onShow={() => select({}, true)}
        />
      </Toolbar>
      <ErrorNotice error={report.error} onRetry={report.refetch} />
      {isEmpty ? EMPTY : <EditableCanvas {...shared} epoch={epoch} />}
    </>
  );
  const panel = <SidePanel {...shared} isBundled={id === RESEARCH} onDelete={remove} />;
  return <Workbench {...{ canvas, panel }} reveal={picks} onEscape={() => select({})} onDelete={remove} />;
}

const EMPTY = (
  <Empty icon={Workflow} title="Add the first node">
    A new node follows the one that is selected. Drag between the dots to connect others; a connection that
    leads back makes a loop.
  </Empty>
);

interface Shared extends Pick<Editing, "document" | "edit"> {
  problems: Problem[];
  selection: Selection;
  onSelect: (selection: Selection) => void;
}

function EditableCanvas({ edit, problems, epoch, ...props }: Shared & { epoch: number }) {
  const drawing = useDrawing(props.document);
  const marks = useMemo(() => marksOf(problems), [problems]);
  const faultyEdges = useMemo(() => problems.map(({ edge }) => edge), [problems]);
  return (
    <Canvas
      {...props}
      drawing={drawing}
      marks={marks}
      tag={(edge, at) => (
        <LoopEditor {...{ at, edge, edit }} problems={problems.filter((problem) => problem.edge === at)} />
      )}
      editing={{
        faultyEdges,
        epoch,
        onMove: (id, to) => edit((now) => moved(now, id, to, drawing.boxes), `move ${id}`),
        onConnect: (from, to) => edit((now) => connected(now, from, to)),
      }}
    />
  );
}

function SidePanel(props: Shared & { isBundled: boolean; onDelete: () => void }) {
  const { document, selection, problems, onSelect, onDelete } = props;
  const node = nodeOf(document, selection.node);
  const edge = document.edges?.[selection.edge ?? -1];
  if (node) {
    const own = problems.filter((problem) => problem.node === node.id);
    // By its place, so that the panel keeps the focus when the id changes.
    return <NodePanel key={document.nodes.indexOf(node)} {...props} node={node} problems={own} />;
  }
  if (!edge) return <FlowPanel {...props} />;
  return (
    <Panel title="Connection" kind={{ icon: Spline, tone: "neutral" }} onClose={() => onSelect({})}>
      <p className="verbatim">
        <code>{edge.to}</code> waits for <code>{edge.from}</code>, and can read its value.
      </p>
      <Button icon={Trash2} onPress={onDelete}>
        Remove connection
      </Button>
    </Panel>
  );
}

function marksOf(problems: Problem[]) {
  const byNode = Map.groupBy(
    problems.filter(({ edge }) => edge === null),
    ({ node }) => node ?? "",
  );
  return new Map(
    [...byNode].map(([id, own]): [string, Mark] => {
      const label = count(own.length, "problem");
      return [id, { tone: "danger", label, text: label }];
    }),
  );
}
