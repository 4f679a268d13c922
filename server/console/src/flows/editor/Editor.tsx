import { CircleAlert, Network, Plus, Redo2, Spline, Trash2, Undo2, Workflow } from "lucide-react";
import { useMemo, useState } from "react";

import { Button, IconButton } from "../../ui/Button";
import { Empty, ErrorNotice, Notice } from "../../ui/feedback";
import { count } from "../../ui/format";
import { Menu, MenuItem } from "../../ui/Menu";
import { Canvas, type Selection } from "../canvas/Canvas";
import { useDrawing } from "../canvas/drawing";
import type { Mark } from "../canvas/NodeCard";
import { nodeOf, RESEARCH, unplaced, worstCase, type NodeType, type Problem } from "../document";
import { KINDS } from "../kinds";
import { Panel, Workbench } from "../Panel";
import { useSelection } from "../useSelection";
import { connected, freeId, moved, withNode, withoutEdge, withoutNode } from "./edits";
import { FlowPanel } from "./FlowPanel";
import { LoopEditor } from "./LoopEditor";
import { NodePanel } from "./NodePanel";
import { useReport, type useEditing } from "./useEditing";

const NO_PROBLEMS: Problem[] = [];

export function Editor({ id, editing }: { id: string | undefined; editing: ReturnType<typeof useEditing> }) {
  const { document, edit, undo, redo } = editing;
  const { selection, picks, select } = useSelection<Selection>();
  const [epoch, setEpoch] = useState(0);
  const drawing = useDrawing(document);
  const report = useReport(document, id);
  const isEmpty = !document.nodes.length;
  const problems = (!isEmpty && report.data?.problems) || NO_PROBLEMS;
  const marks = useMemo(() => marksOf(problems), [problems]);
  const faultyEdges = useMemo(() => problems.map(({ edge }) => edge), [problems]);
  const calls = report.data?.max_model_calls;
  const node = nodeOf(document, selection.node);
  const edge = document.edges?.[selection.edge ?? -1];

  function add(type: NodeType) {
    const added = freeId(document, type);
    edit((now) => withNode(now, added, type, node?.id));
    select({ node: added });
  }
  function remove() {
    if (node) edit((now) => withoutNode(now, node.id));
    if (edge) edit((now) => withoutEdge(now, now.edges?.indexOf(edge) ?? 0));
    select({});
  }
  function tidy() {
    edit((now) => (now.nodes.some(({ position }) => position) ? unplaced(now) : now));
    setEpoch(epoch + 1);
  }
  function tag(at: number) {
    const loop = document.edges?.[at];
    return (
      loop && <LoopEditor at={at} edge={loop} problems={problems.filter((p) => p.edge === at)} edit={edit} />
    );
  }

  const canvas = (
    <>
      <div className="toolbar row canvas-bar">
        <AddMenu onAdd={add} />
        <IconButton compact icon={Undo2} label="Undo" isDisabled={!undo} onPress={undo} />
        <IconButton compact icon={Redo2} label="Redo" isDisabled={!redo} onPress={redo} />
        <IconButton compact icon={Network} label="Lay out automatically" onPress={tidy} />
        <div className="row grow verdict" role="status">
          {!isEmpty && calls != null && <span className="muted small truncate">{worstCase(calls)}</span>}
          {problems.length > 0 && (
            <Button compact className="problems" icon={CircleAlert} onPress={() => select({}, true)}>
              {count(problems.length, "problem")}
            </Button>
          )}
        </div>
      </div>
      <ErrorNotice error={report.error} onRetry={report.refetch} />
      {isEmpty ? (
        <Empty icon={Workflow} title="Add the first node">
          A new node follows the one that is selected. Drag between the dots to connect others; a connection
          that leads back makes a loop.
        </Empty>
      ) : (
        <Canvas
          {...{ document, drawing, marks, selection, tag }}
          onSelect={select}
          editing={{
            faultyEdges,
            epoch,
            onMove: (which, to) => edit((now) => moved(now, which, to, drawing.boxes), `move ${which}`),
            onConnect: (from, to) => edit((now) => connected(now, from, to)),
          }}
        />
      )}
    </>
  );

  const shared = { document, edit, onSelect: select };
  const panel = node ? (
    <NodePanel
      {...shared}
      key={document.nodes.indexOf(node)}
      node={node}
      problems={problems.filter((problem) => problem.node === node.id)}
      onDelete={remove}
    />
  ) : edge ? (
    <Panel title="Connection" kind={{ icon: Spline, tone: "neutral" }} onClose={() => select({})}>
      <Notice tone="neutral">
        <code>{edge.to}</code> waits for <code>{edge.from}</code>, and can read its value.
      </Notice>
      <Button icon={Trash2} onPress={remove}>
        Remove connection
      </Button>
    </Panel>
  ) : (
    <FlowPanel {...shared} problems={problems} isBundled={id === RESEARCH} />
  );

  return <Workbench {...{ canvas, panel }} reveal={picks} onEscape={() => select({})} onDelete={remove} />;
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

function AddMenu({ onAdd }: { onAdd: (type: NodeType) => void }) {
  return (
    <Menu
      trigger={
        <Button compact icon={Plus}>
          Add node
        </Button>
      }
    >
      {Object.entries(KINDS).map(([type, { label, help, icon }]) => (
        <MenuItem key={type} {...{ label, help, icon }} onAction={() => onAdd(type as NodeType)} />
      ))}
    </Menu>
  );
}
