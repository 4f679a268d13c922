import { Activity, RefreshCw } from "lucide-react";

import { useApi } from "../api/queries";
import type { List } from "../api/types";
import { Button } from "../ui/Button";
import { Badge, Empty, Loaded, Notice } from "../ui/feedback";
import { count, words } from "../ui/format";
import { Page } from "../ui/Page";
import { Table, type Column } from "../ui/Table";
import type { Health } from "./types";

function Reach({ reachable }: Health) {
  if (reachable === null) return <Badge>Not checked</Badge>;
  return reachable ? <Badge tone="success">Reachable</Badge> : <Badge tone="danger">Unreachable</Badge>;
}

const COLUMNS: Column<Health>[] = [
  {
    title: "Model",
    cell: ({ id, is_default: isDefault }) => (
      <span className="row">
        <span className="truncate">{id}</span>
        {isDefault && <Badge tone="accent">Default</Badge>}
      </span>
    ),
  },
  { title: "Health", cell: Reach },
  { title: "Back end", optional: true, cell: (model) => model.backend },
  { title: "Tool calls", optional: true, cell: (model) => words(model.tools) },
  {
    title: "Window",
    optional: true,
    number: true,
    cell: ({ context_window: size }) => (size ? count(size, "token") : "Unknown"),
  },
];

export function ModelsPage() {
  const health = useApi<List<Health>>("/locum/models/health");
  const again = (
    <Button icon={RefreshCw} isPending={health.isRefetching} onPress={() => void health.refetch()}>
      Check again
    </Button>
  );
  return (
    <Page title="Models" actions={again}>
      <Loaded query={health}>
        {({ data: models }) =>
          models.length ? (
            <>
              {[...new Set(models.flatMap(({ problem }) => problem ?? []))].map((problem) => (
                <Notice key={problem} tone="danger">
                  {problem}
                </Notice>
              ))}
              <Table label="Models" rows={models} columns={COLUMNS} />
              <p className="muted small">
                This is what each back end reports. <code>locum doctor</code> tries the models for real.
              </p>
            </>
          ) : (
            <Empty icon={Activity} title="No models">
              Start your model server, and check that <code>LOCUM_MODEL_URL</code> points to it.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
