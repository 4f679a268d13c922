/** A flow's run, and how its trace relates to its document. */

import type { TraceEntry } from "../../api/types";
import { words } from "../../ui/format";
import type { Mark } from "../canvas/NodeCard";
import { nodeOf, type Budget, type FlowDocument, type FlowNode } from "../document";

export interface Source {
  title?: string | null;
  text?: string | null;
  url?: string | null;
  file_id?: string | null;
  citation?: string | null;
}

export interface FlowRun {
  flow_id: string;
  status: "running" | "pausing" | "paused" | "answering" | "ended";
  document: FlowDocument;
  sub_flows: Record<string, FlowDocument>;
  inputs: Record<string, unknown>;
  added: Source[];
  budget: Budget;
  spent: Budget;
  exhausted: keyof Budget | null;
  rerun_of: string | null;
}

export const isHeld = ({ status }: FlowRun) => status === "paused" || status === "pausing";

/** The trace holds whatever a model, a tool or an edit put there. */
export const fieldOf = (value: unknown, name: string): unknown =>
  value && typeof value === "object" ? (value as Record<string, unknown>)[name] : undefined;

export function textIn(value: unknown, name: string) {
  const text = fieldOf(value, name);
  return typeof text === "string" && text ? text : undefined;
}

export function sourcesIn(output: unknown): Source[] {
  return [output].flat(3).flatMap((item) => {
    const [title, url, file_id, citation] = ["title", "url", "file_id", "citation"].map((name) =>
      textIn(item, name),
    );
    const text = textIn(item, "text") ?? textIn(item, "snippet");
    return (title ?? url ?? file_id ?? text) ? { title, text, url, file_id, citation } : [];
  });
}

/** Follows an id such as `outer@2/inner#0` into the sub-flows. A loop's verdict has no node. */
export function nodeAt({ document, sub_flows }: Pick<FlowRun, "document" | "sub_flows">, id: string) {
  let node: FlowNode | undefined;
  for (const stop of id.split("/")) {
    const flow = node ? sub_flows[node.flow_id ?? ""] : document;
    node = flow && nodeOf(flow, stop.replace(/[@#].*/, ""));
  }
  return node;
}

/** What an edit has undone stays in the trace as cancelled, with no input. */
export const stands = ({ status, input }: TraceEntry) => status !== "cancelled" || input != null;

const byPass = (a: TraceEntry, b: TraceEntry) =>
  a.iteration.map((pass, at) => pass - (b.iteration[at] ?? 0)).find(Boolean) ?? 0;

/** The executions of each node and loop of the outermost flow, oldest first. */
export function executionsOf(entries: TraceEntry[]) {
  const outermost = entries.filter((entry) => !entry.parent_id && stands(entry));
  return Map.groupBy(outermost.sort(byPass), ({ name }) => name);
}

const TONES: Partial<Record<TraceEntry["status"], Mark["tone"]>> = {
  running: "info",
  completed: "success",
  failed: "danger",
  denied: "warning",
  unknown: "warning",
};

/** How each node lights up. Nothing spins once the run `isAtRest`. */
export function marksOf(executions: Map<string, TraceEntry[]>, isAtRest: boolean) {
  const marks = new Map<string, Mark>();
  for (const [name, own] of executions) {
    const { status = "skipped", origin } = own.at(-1) ?? {};
    const isWaiting = status === "running" && isAtRest;
    const label = isWaiting ? "Waiting" : status === "cancelled" ? "To do" : words(origin ?? status);
    const isPlain = !isWaiting && !origin && ["running", "completed"].includes(status);
    const text = isPlain ? (own.length > 1 ? `${own.length}×` : undefined) : label;
    marks.set(name, { tone: isWaiting ? "warning" : (TONES[status] ?? "neutral"), label, text });
  }
  return marks;
}

export function passName({ iteration, index }: TraceEntry) {
  const parts = [iteration.length && `Pass ${iteration.join(".")}`, index !== null && `Item ${index + 1}`];
  return parts.filter(Boolean).join(" · ");
}
