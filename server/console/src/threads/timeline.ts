import type { Run, Step, TraceEntry } from "../api/types";

export const endOf = (ended: Run | Step) => ended.completed_at ?? ended.failed_at ?? ended.cancelled_at;

export const isStep = (item: Step | TraceEntry) => "step_details" in item;

export const startOf = (item: Step | TraceEntry) => (isStep(item) ? item.created_at : item.started_at);

/** Steps are timed in whole seconds. Within one, a traced call comes after other calls and before the answer. */
export function inOrder(steps: Step[], entries: TraceEntry[]): (Step | TraceEntry)[] {
  const last = steps.at(-1);
  const answer = last?.step_details.type === "message_creation" ? last : undefined;
  const timeOf = (item: Step | TraceEntry) => startOf(item) + Number(item === answer);
  return [...steps, ...entries].sort((a, b) => timeOf(a) - timeOf(b));
}
