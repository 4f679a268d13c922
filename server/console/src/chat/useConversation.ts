import { useEffect, useMemo, useRef, useState } from "react";

import { api, events, path } from "../api/client";
import { queryClient, refresh, useAll, useApi, useList } from "../api/queries";
import { isActive, type List, type Message, type Run } from "../api/types";
import { toast } from "../ui/toast";
import { advanced, type Live, type RunEvent } from "./live";

export interface ToolOutput {
  tool_call_id: string;
  output: string;
}

export type Conversation = ReturnType<typeof useConversation>;

const NEWEST = { limit: 1 };

export const runRoute = (run: Pick<Run, "id" | "thread_id">) =>
  path`/threads/${run.thread_id}/runs/${run.id}`;
const runsRoute = (threadId: string) => path`/threads/${threadId}/runs`;
const messagesRoute = (threadId: string) => path`/threads/${threadId}/messages`;

/** A thread's messages and its newest run. A run begun here streams; any other is polled. */
export function useConversation(threadId: string | undefined) {
  const { live, follow } = useRunStream(threadId);
  const { stored, recent } = useMessages(threadId);
  const newest = useApi<List<Run>>(threadId && runsRoute(threadId), NEWEST, {
    refetchInterval: ({ state }) => (!live && state.data?.data.some(isActive) ? 1000 : false),
  });
  const run = live?.run ?? newest.data?.data[0];

  const polled = newest.data?.data[0];
  const change = polled && `${polled.id} ${polled.status}`;
  const lastChange = useRef(change);
  useEffect(() => {
    if (threadId && lastChange.current && lastChange.current !== change)
      void refresh(messagesRoute(threadId));
    lastChange.current = change;
  }, [threadId, change]);

  const messages = useMemo(() => {
    const all = [...(stored.data?.toReversed() ?? []), ...(recent ?? []), ...(live?.messages ?? [])];
    return [...new Map(all.map((message) => [message.id, message])).values()];
  }, [stored.data, recent, live?.messages]);

  return {
    messages,
    stored,
    run,
    tool: live?.tool,
    /** These two resolve once the server has accepted the request. */
    start: (onThread: string, body: object) => follow(onThread, runsRoute(onThread), body),
    submit: (to: Run, outputs: ToolOutput[]) =>
      follow(to.thread_id, `${runRoute(to)}/submit_tool_outputs`, { tool_outputs: outputs }),
    stop: (which: Run) =>
      api.post(`${runRoute(which)}/cancel`).finally(() => refresh(runsRoute(which.thread_id))),
  };
}

/** Pages of the past are read once, so a turn costs the same however far back one has scrolled. */
function useMessages(threadId: string | undefined) {
  const route = threadId && messagesRoute(threadId);
  const stored = useList<Message>(route, { limit: 100 }, { staleTime: "static", gcTime: 0 });
  const after = stored.data?.find(({ status }) => status !== "in_progress")?.id;
  const recent = useAll<Message>(stored.data && route, { order: "asc", after });
  return { stored, recent: recent.data };
}

function useRunStream(shownThread: string | undefined) {
  const [state, setState] = useState<{ threadId: string; live: Live }>();
  const current = useRef<AbortController>(null);
  useEffect(() => () => current.current?.abort(), []);
  const shown = state?.threadId === shownThread ? state?.live : undefined;

  async function follow(threadId: string, route: string, body: object) {
    const controller = new AbortController();
    const stream = events<RunEvent>(route, { body: { ...body, stream: true }, signal: controller.signal });
    let next = await stream.next();
    current.current?.abort();
    current.current = controller;
    void refresh(path`/threads/${threadId}/`);

    async function read() {
      let live: Live = { messages: shown?.messages ?? [] };
      try {
        for (; !next.done; next = await stream.next()) {
          live = advanced(live, next.value);
          setState({ threadId, live });
        }
      } catch (error) {
        if (controller.signal.aborted) return;
        toast(`${(error as Error).message} The page will catch up with the run.`, "warning");
      }
      if (live.run) queryClient.setQueryData([runsRoute(threadId), NEWEST], { data: [live.run] });
      await refresh(path`/threads/${threadId}/`);
      if (!controller.signal.aborted) setState(undefined);
    }
    void read();
  }

  return { live: shown, follow };
}
