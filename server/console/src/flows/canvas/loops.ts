/** Which nodes each loop repeats. */

import type { FlowEdge } from "../document";

export interface Loop {
  /** Its position among the edges. */
  edge: number;
  from: string;
  to: string;
  nodes: Set<string>;
}

/** `start`, and whatever plain edges lead to from it; or, going `back`, whatever leads to it. */
export function reached(edges: FlowEdge[], start: string, back = false) {
  const steps = Map.groupBy(
    edges.filter((edge) => !edge.loop),
    (edge) => (back ? edge.to : edge.from),
  );
  const found = new Set([start]);
  for (const id of found) for (const edge of steps.get(id) ?? []) found.add(back ? edge.from : edge.to);
  return found;
}

/** Smallest first. A loop that leads nowhere back holds its two ends, so that it can be seen and mended. */
export function loopsOf(edges: FlowEdge[]): Loop[] {
  const loops = edges.flatMap(({ from, to, loop }, edge) => {
    if (!loop) return [];
    const before = reached(edges, from, true);
    const between = [...reached(edges, to)].filter((id) => before.has(id));
    return { edge, from, to, nodes: new Set([from, to, ...between]) };
  });
  return loops.sort((a, b) => a.nodes.size - b.nodes.size);
}

export const holds = (outer: Loop, inner: Loop) => [...inner.nodes].every((id) => outer.nodes.has(id));
