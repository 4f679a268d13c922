/** The changes that the canvas makes to a document. */

import { GAP, NODE, overlap, type Box } from "../canvas/geometry";
import { reached } from "../canvas/loops";
import {
  nodeOf,
  type FlowDocument,
  type FlowEdge,
  type FlowNode,
  type NodeType,
  type Point,
} from "../document";
import { KINDS } from "../kinds";

/** Changes with the same `subject` may be undone as one. */
export type Edit = (change: (document: FlowDocument) => FlowDocument, subject?: string) => void;

const NEW_LOOP = { max_iterations: 3 };

export function freeId(document: FlowDocument, type: NodeType) {
  let id: string = type;
  for (let number = 2; nodeOf(document, id); number++) id = `${type}_${number}`;
  return id;
}

/** The new node waits for `afterId`, and reads its value. */
export function withNode(document: FlowDocument, id: string, type: NodeType, afterId?: string) {
  const before = nodeOf(document, afterId);
  const node = { id, type, ...KINDS[type].fresh(before), position: freePlace(document.nodes, before) };
  const added = { ...document, nodes: [...document.nodes, node] };
  return before ? connected(added, before.id, id) : added;
}

function freePlace(nodes: FlowNode[], before: FlowNode | undefined) {
  const taken = nodes.flatMap(({ position }) => (position ? { ...position, ...NODE } : []));
  const above = before?.position ?? taken.toSorted((a, b) => a.y - b.y).at(-1);
  if (!above) return undefined;
  const place = { x: above.x, y: above.y + NODE.height + GAP.y };
  while (taken.some((box) => overlap(box, { ...place, ...NODE }))) place.x += NODE.width + GAP.x;
  return place;
}

export const withoutNode = (document: FlowDocument, id: string): FlowDocument => ({
  ...document,
  nodes: document.nodes.filter((node) => node.id !== id),
  edges: document.edges?.filter(({ from, to }) => from !== id && to !== id),
});

export const withSettings = (document: FlowDocument, id: string, settings: object): FlowDocument => ({
  ...document,
  nodes: document.nodes.map((node) => (node.id === id ? { ...node, ...settings } : node)),
});

/** The other nodes keep the places that they were drawn at. */
export function moved(document: FlowDocument, id: string, to: Point, boxes: Map<string, Box>): FlowDocument {
  const nodes = document.nodes.map((node) => {
    const place = node.id === id ? to : boxes.get(node.id);
    return { ...node, position: place && { x: place.x, y: place.y } };
  });
  return { ...document, nodes };
}

/** An edge that leads back is a loop. */
export function connected(document: FlowDocument, from: string, to: string): FlowDocument {
  const { edges = [] } = document;
  if (edges.some((edge) => edge.from === from && edge.to === to)) return document;
  const loop = reached(edges, to).has(from) ? NEW_LOOP : undefined;
  return { ...document, edges: [...edges, { from, to, loop }] };
}

export const withEdge = (document: FlowDocument, at: number, edge: FlowEdge): FlowDocument => ({
  ...document,
  edges: document.edges?.with(at, edge),
});

export const withoutEdge = (document: FlowDocument, at: number): FlowDocument => ({
  ...document,
  edges: document.edges?.toSpliced(at, 1),
});
