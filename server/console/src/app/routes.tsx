import { Compass } from "lucide-react";
import { createBrowserRouter, Navigate, useRouteError } from "react-router";

import { CONSOLE_URL } from "../api/address";
import { takeKeyFromAddress } from "../api/session";
import { flowRoutes } from "../flows/routes";
import { Button, LinkButton } from "../ui/Button";
import { Empty, ErrorNotice, Loading } from "../ui/feedback";
import { Page } from "../ui/Page";
import { Shell } from "./Shell";

// Before the router reads the address, and before it hears of a change.
takeKeyFromAddress();
addEventListener("popstate", takeKeyFromAddress);

function NotFound() {
  return (
    <Page title="Not found">
      <Empty
        icon={Compass}
        title="There is no page here"
        action={<LinkButton to="/">Go to assistants</LinkButton>}
      >
        The link may be incomplete.
      </Empty>
    </Page>
  );
}

function Crashed() {
  const error = useRouteError();
  return (
    <Page title="Something went wrong" actions={<Button onPress={() => location.reload()}>Reload</Button>}>
      <ErrorNotice error={error instanceof Error ? error : new Error(String(error))} />
    </Page>
  );
}

const pages = [
  { index: true, element: <Navigate to="/assistants" replace /> },
  {
    path: "assistants",
    lazy: { Component: async () => (await import("../assistants/AssistantsPage")).AssistantsPage },
  },
  {
    path: "assistants/:id",
    lazy: { Component: async () => (await import("../assistants/AssistantPage")).AssistantPage },
  },
  { path: "threads", lazy: { Component: async () => (await import("../threads/ThreadsPage")).ThreadsPage } },
  {
    path: "threads/:id",
    lazy: { Component: async () => (await import("../threads/ThreadPage")).ThreadPage },
  },
  { path: "stores", lazy: { Component: async () => (await import("../stores/StoresPage")).StoresPage } },
  { path: "stores/:id", lazy: { Component: async () => (await import("../stores/StorePage")).StorePage } },
  { path: "usage", lazy: { Component: async () => (await import("../admin/UsagePage")).UsagePage } },
  { path: "models", lazy: { Component: async () => (await import("../admin/ModelsPage")).ModelsPage } },
  { path: "projects", lazy: { Component: async () => (await import("../admin/ProjectsPage")).ProjectsPage } },
  {
    path: "projects/:name",
    lazy: { Component: async () => (await import("../admin/ProjectPage")).ProjectPage },
  },
  { path: "flows", children: flowRoutes },
  { path: "*", Component: NotFound },
];

export const router = createBrowserRouter(
  [{ Component: Shell, HydrateFallback: Loading, children: [{ ErrorBoundary: Crashed, children: pages }] }],
  { basename: CONSOLE_URL.pathname.slice(0, -1) },
);
