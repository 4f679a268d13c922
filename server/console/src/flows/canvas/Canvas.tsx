import {
  Background,
  BaseEdge,
  Panel,
  ReactFlow,
  ReactFlowProvider,
  type Edge,
  type EdgeProps,
  type NodeChangeset,
} from "@xyflow/react";
import "@xyflow/react/dist/base.css";
import { Maximize, Minus, Plus } from "lucide-react";
import { useMemo, type ReactNode } from "react";

import { IconButton } from "../../ui/Button";
import type { FlowDocument, FlowEdge, FlowNode, Point } from "../document";

import type { Drawing } from "./drawing";
import { NODE } from "./geometry";
import { Loops } from "./Loops";
import { NodeCard, type Card, type Mark } from "./NodeCard";
import { MIN_ZOOM, useCamera } from "./useCamera";
import "./canvas.css";

export interface Selection {
  node?: string;
  edge?: number;
}

interface Props {
  document: FlowDocument;
  drawing: Drawing;
  marks: Map<string, Mark>;
  selection: Selection;
  onSelect: (selection: Selection) => void;
  /** The tag of the loop that this edge makes. */
  tag: (edge: FlowEdge, at: number) => ReactNode;
  /** Without it the flow can only be looked at. */
  editing?: {
    faultyEdges: (number | null)[];
    /** When it changes, the whole flow comes into view. */
    epoch: number;
    onMove: (id: string, to: Point) => void;
    onConnect: (from: string, to: string) => void;
  };
}

type Line = Edge<{ path: string }, "line">;

const NODE_TYPES = { card: NodeCard };
const EDGE_TYPES = { line: ({ data }: EdgeProps<Line>) => <BaseEdge path={data?.path ?? ""} /> };
const GRID: [number, number] = [4, 4];

export function Canvas(props: Props) {
  return (
    <div className="canvas" tabIndex={-1} data-editable={!!props.editing}>
      <ReactFlowProvider>
        <Surface {...props} />
      </ReactFlowProvider>
    </div>
  );
}

function Surface({ document, drawing, marks, selection, onSelect, tag, editing }: Props) {
  const camera = useCamera(drawing.bounds, drawing.boxes.get(selection.node ?? ""), editing?.epoch);
  const cards = useMemo(
    () => cardsOf(document, drawing, marks, selection),
    [document, drawing, marks, selection],
  );
  const faulty = editing?.faultyEdges;
  const lines = useMemo(() => linesOf(drawing, faulty, selection), [drawing, faulty, selection]);

  function onNodesChange(changes: NodeChangeset<Card>) {
    for (const change of changes) {
      if (change.type === "select" && change.selected) onSelect({ node: change.id });
      if (change.type === "position" && change.position) {
        camera.takeOver();
        editing?.onMove(change.id, change.position);
      }
    }
  }

  return (
    <ReactFlow
      aria-label="Canvas"
      nodes={cards}
      edges={lines}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      onNodesChange={onNodesChange}
      onNodeClick={(_, { id }) => onSelect({ node: id })}
      onEdgeClick={editing && ((_, { id }) => onSelect({ edge: Number(id) }))}
      onPaneClick={() => onSelect({})}
      onConnect={({ source, target }) => editing?.onConnect(source, target)}
      onMove={(event) => event && camera.takeOver()}
      nodesDraggable={!!editing}
      nodesConnectable={!!editing}
      edgesFocusable={false}
      selectNodesOnDrag={false}
      deleteKeyCode={null}
      selectionKeyCode={null}
      multiSelectionKeyCode={null}
      panActivationKeyCode={null}
      connectionRadius={60}
      snapToGrid
      snapGrid={GRID}
      panOnScroll
      minZoom={MIN_ZOOM}
    >
      <Background gap={20} />
      <Loops frames={drawing.frames} edges={document.edges ?? []} tag={tag} />
      <Panel position="bottom-left" className="zoom">
        <IconButton compact icon={Plus} label="Zoom in" onPress={camera.zoomIn} />
        <IconButton compact icon={Minus} label="Zoom out" onPress={camera.zoomOut} />
        <IconButton compact icon={Maximize} label="Show everything" onPress={camera.showAll} />
      </Panel>
    </ReactFlow>
  );
}

/** React Flow draws again only the cards that are new objects. */
const drawnCards = new WeakMap<FlowNode, Card>();

function cardsOf({ nodes }: FlowDocument, { boxes }: Drawing, marks: Props["marks"], selection: Selection) {
  return nodes.map((node) => {
    const { x = 0, y = 0 } = boxes.get(node.id) ?? {};
    const [mark, selected, old] = [marks.get(node.id), node.id === selection.node, drawnCards.get(node)];
    if (old?.position.x === x && old.position.y === y && old.data.mark === mark && old.selected === selected)
      return old;
    const card: Card = {
      id: node.id,
      type: "card",
      position: { x, y },
      ...NODE,
      measured: NODE,
      data: { node, mark },
      selected,
      ariaRole: "button",
    };
    drawnCards.set(node, card);
    return card;
  });
}

function linesOf({ lines }: Drawing, faulty: (number | null)[] | undefined, selection: Selection) {
  return lines.map(({ edge, from, to, path }): Line => ({
    id: String(edge),
    type: "line",
    source: from,
    target: to,
    data: { path },
    selectable: !!faulty,
    selected: edge === selection.edge,
    className: faulty?.includes(edge) ? "faulty" : undefined,
  }));
}
