import { useEffect } from "react";
import { useNavigate } from "react-router";

import { api, path } from "../../api/client";
import { refresh, remember, useApi } from "../../api/queries";
import { useTrace } from "../../api/trace";
import { isActive, type List, type Message, type Run } from "../../api/types";
import { runRoute, type ToolOutput } from "../../chat/useConversation";
import { flowRunLink } from "../links";
import type { FlowRun } from "./state";

const POLL_MS = 700;

export type Steering = ReturnType<typeof useFlowRun>["steering"];

export function useFlowRun(threadId: string, runId: string) {
  const navigate = useNavigate();
  const route = runRoute({ id: runId, thread_id: threadId });
  const own = `/locum${route}`;
  const run = useApi<Run>(
    route,
    {},
    {
      refetchInterval: ({ state }) => (state.data && isActive(state.data) ? POLL_MS : false),
    },
  );
  const flow = useApi<FlowRun>(
    `${own}/flow`,
    {},
    {
      refetchInterval: ({ state }) => (state.data && state.data.status !== "ended" ? POLL_MS : false),
    },
  );
  const trace = useTrace(threadId, runId);
  useEffect(() => {
    if (trace.isDone) void Promise.all([refresh(route), refresh(own)]);
  }, [trace.isDone, route, own]);

  const steering = {
    async steer(action: "pause" | "resume" | "edit" | "sources", body?: object) {
      remember(`${own}/flow`, await api.post(`${own}/${action}`, body));
    },
    async rerun(change: object) {
      await navigate(flowRunLink(threadId, (await api.post<Run>(`${own}/rerun`, change)).id));
    },
    save: (name: string) => api.post<{ id: string }>(`${own}/save`, { name }),
    cancel: async () => remember(route, await api.post(`${route}/cancel`)),
    submit: async (outputs: ToolOutput[]) =>
      remember(route, await api.post(`${route}/submit_tool_outputs`, { tool_outputs: outputs })),
  };
  return { run, flow, trace, steering };
}

/** What the run was asked, and what it answered. */
export function useExchange(run: Run) {
  const route = path`/threads/${run.thread_id}/messages`;
  const answers = useApi<List<Message>>(isActive(run) ? undefined : route, { run_id: run.id }).data?.data;
  const earlier = useApi<List<Message>>(
    route,
    { after: answers?.at(-1)?.id },
    { placeholderData: (old) => old },
  );
  const question = earlier.data?.data.find(
    ({ role, created_at }) => role === "user" && created_at <= run.created_at,
  );
  return { question, answers: answers?.filter(({ role }) => role === "assistant").toReversed() ?? [] };
}
