/** Automatic layout, from top to bottom. To the nodes around it a loop is one box, so none strays into it. */

import { Graph, layout } from "@dagrejs/dagre";

import type { FlowEdge, Point } from "../document";
import { around, framed, GAP, NODE, type Box } from "./geometry";
import { loopsOf } from "./loops";

/** Nodes that move together. */
interface Block {
  box: Box;
  places: [string, Point][];
}

export function arranged(ids: string[], edges: FlowEdge[]) {
  const origin = { x: 0, y: 0 };
  let blocks = ids.map((id): Block => ({ box: { ...origin, ...NODE }, places: [[id, origin]] }));
  for (const loop of loopsOf(edges)) {
    const inside = blocks.filter(({ places }) => places.some(([id]) => loop.nodes.has(id)));
    if (!inside.length) continue;
    const { box, places } = joined(inside, edges);
    blocks = [...blocks.filter((block) => !inside.includes(block)), { box: framed(box), places }];
  }
  return new Map(blocks.length ? joined(blocks, edges).places : []);
}

function joined(blocks: Block[], edges: FlowEdge[]): Block {
  const graph = new Graph().setGraph({ nodesep: GAP.x, edgesep: GAP.x, ranksep: GAP.y });
  const blockOf = new Map(blocks.flatMap(({ places }, at) => places.map(([id]) => [id, String(at)])));
  // Dagre writes each centre into the object that it is given.
  const centres = blocks.map(({ box }) => ({ ...box }));
  centres.forEach((centre, at) => graph.setNode(String(at), centre));
  for (const edge of edges) {
    const [from, to] = [blockOf.get(edge.from), blockOf.get(edge.to)];
    if (!edge.loop && from && to && from !== to) graph.setEdge(from, to, {});
  }
  layout(graph);

  const moved = blocks.map(({ box, places }, at): Block => {
    const centre = centres[at] ?? box;
    const [x, y] = [Math.round(centre.x - box.width / 2), Math.round(centre.y - box.height / 2)];
    return {
      box: { ...box, x, y },
      places: places.map(([id, place]) => [id, { x: place.x + x - box.x, y: place.y + y - box.y }]),
    };
  });
  return { box: around(moved.map(({ box }) => box)), places: moved.flatMap(({ places }) => places) };
}
