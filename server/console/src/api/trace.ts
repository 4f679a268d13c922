import { useEffect, useState } from "react";

import { events, path } from "./client";
import { isPassing } from "./queries";
import type { TraceEntry } from "./types";

interface Trace {
  /** In the order in which they began. An entry that has not changed stays the same object. */
  entries: TraceEntry[];
  isDone: boolean;
  error: Error | null;
}

const EMPTY: Trace = { entries: [], isDone: false, error: null };
const PAINT_MS = 80;
const RECONNECT_MS = 1000;

/** Follows a run's trace until the run ends, across broken connections. */
export function useTrace(threadId: string | undefined, runId: string | undefined): Trace {
  const route = threadId && runId && path`/locum/threads/${threadId}/runs/${runId}/trace`;
  const [state, setState] = useState({ route, trace: EMPTY });
  useEffect(() => {
    if (!route) return;
    const leaving = new AbortController();
    void follow(route, leaving.signal, (trace) => setState({ route, trace }));
    return () => leaving.abort();
  }, [route]);
  return state.route === route ? state.trace : EMPTY;
}

async function follow(route: string, signal: AbortSignal, show: (trace: Trace) => void) {
  const known = new Map<string, TraceEntry>();
  let after = 0;
  let timer: number | undefined;

  function paint(isDone = false, error: Error | null = null) {
    clearTimeout(timer);
    timer = undefined;
    const entries = [...known.values()].sort((a, b) => a.started_at - b.started_at);
    if (!signal.aborted) show({ entries, isDone, error });
  }

  while (!signal.aborted) {
    try {
      const options = { query: { stream: true, after }, signal };
      for await (const { event, data } of events<{ event: string; data: TraceEntry }>(route, options)) {
        if (event !== "trace.entry") continue;
        known.set(data.id, data);
        after = data.revision;
        timer ??= setTimeout(() => paint(), PAINT_MS);
      }
      paint(true);
      return;
    } catch (error) {
      if (!isPassing(error)) {
        paint(true, error as Error);
        return;
      }
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
    }
  }
}
