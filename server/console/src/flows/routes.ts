import type { RouteObject } from "react-router";

/** The pages under /flows. Each is lazy, which keeps the canvas out of the first download. */
export const flowRoutes: RouteObject[] = [
  { index: true, lazy: async () => ({ Component: (await import("./FlowsPage")).FlowsPage }) },
];
