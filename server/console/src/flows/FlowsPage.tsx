import { Workflow } from "lucide-react";

import { Empty } from "../ui/feedback";
import { Page } from "../ui/Page";

export function FlowsPage() {
  return (
    <Page title="Flows">
      <Empty icon={Workflow} title="No flows yet">
        A flow is a graph of steps that an assistant follows.
      </Empty>
    </Page>
  );
}
