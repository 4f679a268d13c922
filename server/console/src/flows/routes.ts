import type { RouteObject } from "react-router";

/** The pages under /flows. Each is lazy, which keeps the canvas out of the first download. */
export const flowRoutes: RouteObject[] = [
  { index: true, lazy: async () => ({ Component: (await import("./FlowsPage")).FlowsPage }) },
  { path: "new", lazy: async () => ({ Component: (await import("./editor/EditorPage")).NewFlowPage }) },
  { path: ":id", lazy: async () => ({ Component: (await import("./editor/EditorPage")).SavedFlowPage }) },
  {
    path: "runs/:threadId/:runId",
    lazy: async () => ({ Component: (await import("./run/RunPage")).RunPage }),
  },
];
