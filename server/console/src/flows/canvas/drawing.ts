/** A document as the boxes, frames and lines of a canvas. */

import { useMemo } from "react";

import type { FlowDocument } from "../document";
import { around, framesOf, NODE, wayOn } from "./geometry";
import { arranged } from "./layout";
import { loopsOf } from "./loops";

export type Drawing = ReturnType<typeof drawn>;

function shapeOf({ nodes, edges = [] }: FlowDocument) {
  return {
    nodes: nodes.map(({ id, position }) => ({ id, position })),
    edges: edges.map(({ from, to, loop }) => ({ from, to, loop: loop && { max_iterations: 1 } })),
  };
}

function drawn({ nodes, edges }: ReturnType<typeof shapeOf>) {
  const ids = nodes.map(({ id }) => id);
  const placed = nodes.flatMap(({ id, position }) => (position ? [[id, position] as const] : []));
  const places = placed.length === nodes.length ? placed : [...arranged(ids, edges)];
  const boxes = new Map(places.map(([id, place]) => [id, { ...place, ...NODE }]));
  const all = [...boxes.values()];
  const frames = framesOf(loopsOf(edges), boxes);
  const lines = edges.flatMap(({ from, to, loop }, edge) => {
    const [start, end] = [boxes.get(from), boxes.get(to)];
    return !loop && start && end ? { edge, from, to, path: wayOn(start, end, all) } : [];
  });
  const bounds = all.length ? around([...all, ...frames.map(({ box }) => box)]) : undefined;
  return { boxes, frames, lines, bounds };
}

/** Typing into a node leaves the shape as it is, and so costs no layout. */
export function useDrawing(document: FlowDocument) {
  const shape = JSON.stringify(shapeOf(document));
  return useMemo(() => drawn(JSON.parse(shape) as ReturnType<typeof shapeOf>), [shape]);
}
