/** Where frames and lines go, given where the nodes are. */

import type { Point } from "../document";
import { holds, type Loop } from "./loops";

export interface Box extends Point {
  width: number;
  height: number;
}

export const NODE = { width: 232, height: 48 };
export const GAP = { x: 28, y: 28 };
/** Between a loop's frame and what it holds. Its tag sits on the top side. */
export const MARGIN = { top: 30, right: 28, bottom: 16, left: 28 };
const CORNER = 14;
const CLEARANCE = 14;

const right = (box: Box) => box.x + box.width;
const bottom = (box: Box) => box.y + box.height;

export function around(boxes: Box[]): Box {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  return { x, y, width: Math.max(...boxes.map(right)) - x, height: Math.max(...boxes.map(bottom)) - y };
}

export const framed = ({ x, y, width, height }: Box): Box => ({
  x: x - MARGIN.left,
  y: y - MARGIN.top,
  width: width + MARGIN.left + MARGIN.right,
  height: height + MARGIN.top + MARGIN.bottom,
});

export const overlap = (a: Box, b: Box) =>
  a.x < right(b) && b.x < right(a) && a.y < bottom(b) && b.y < bottom(a);

export interface Frame {
  loop: Loop;
  box: Box;
  /** The way back, along the frame's right side. */
  path: string;
}

/** `loops` are smallest first, so each frame can go around those inside it. */
export function framesOf(loops: Loop[], boxes: Map<string, Box>) {
  const frames: Frame[] = [];
  for (const loop of loops) {
    const [from, to] = [boxes.get(loop.from), boxes.get(loop.to)];
    if (!from || !to) continue;
    const inner = frames.filter((frame) => holds(loop, frame.loop)).map((frame) => frame.box);
    const box = framed(around([...inner, ...[...loop.nodes].flatMap((id) => boxes.get(id) ?? [])]));
    frames.push({ loop, box, path: wayBack(from, to, right(box)) });
  }
  return frames;
}

function wayBack(from: Box, to: Box, lane: number) {
  const apart = from === to ? CORNER : 0;
  const [start, end] = [from.y + from.height / 2 + apart, to.y + to.height / 2 - apart];
  const turn = Math.sign(start - end) * Math.min(CORNER, Math.abs(start - end) / 2);
  return (
    `M${right(from)},${start} H${lane - CORNER} Q${lane},${start} ${lane},${start - turn} ` +
    `V${end + turn} Q${lane},${end} ${lane - CORNER},${end} H${right(to) + 1} m6,-4.5 l-6,4.5 l6,4.5`
  );
}

const bend = (from: Point, to: Point) => {
  const pull = Math.max(Math.abs(to.y - from.y) * 0.7, CLEARANCE);
  return `C${from.x},${from.y + pull} ${to.x},${to.y - pull} ${to.x},${to.y}`;
};

/** A plain edge. One that passes other nodes keeps to the nearest free lane, so none hides it. */
export function wayOn(from: Box, to: Box, boxes: Box[]) {
  const start = { x: from.x + from.width / 2, y: bottom(from) };
  const end = { x: to.x + to.width / 2, y: to.y };
  const passed = boxes.filter((box) => bottom(box) > start.y && box.y < end.y);
  const isBlocked = (low: number, high = low) =>
    passed.some((box) => box.x - CLEARANCE < high && low < right(box) + CLEARANCE);
  const opening = `M${start.x},${start.y}`;
  if (end.y - start.y < 2 * GAP.y || !isBlocked(Math.min(start.x, end.x), Math.max(start.x, end.x)))
    return `${opening} ${bend(start, end)}`;

  const sides = passed.flatMap((box) => [box.x - CLEARANCE, right(box) + CLEARANCE]);
  sides.sort((a, b) => Math.abs(a - start.x) - Math.abs(b - start.x));
  const x = [start.x, end.x, ...sides].find((lane) => !isBlocked(lane)) ?? start.x;
  const leaving = { x, y: end.y - GAP.y };
  return `${opening} ${bend(start, { x, y: start.y + GAP.y })} V${leaving.y} ${bend(leaving, end)}`;
}
