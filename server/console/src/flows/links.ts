import { path } from "../api/client";

export const flowLink = (flowId: string) => path`/flows/${flowId}`;
export const flowRunLink = (threadId: string, runId: string) => path`/flows/runs/${threadId}/${runId}`;
