import { Library, Plus } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";

import { api, path } from "../api/client";
import { useList } from "../api/queries";
import type { VectorStore } from "../api/types";
import { Button } from "../ui/Button";
import { Badge, Empty, Loaded, Status } from "../ui/feedback";
import { ago, bytes, number } from "../ui/format";
import { NameDialog } from "../ui/NameDialog";
import { Page } from "../ui/Page";
import { More, Table, type Column } from "../ui/Table";
import { storeName } from "./StoreFiles";

const COLUMNS: Column<VectorStore>[] = [
  { title: "Name", cell: storeName },
  {
    title: "Status",
    cell: ({ status, file_counts: { failed } }) =>
      status === "completed" && failed ? (
        <Badge tone="danger">{number(failed)} failed</Badge>
      ) : (
        <Status status={status} />
      ),
  },
  { title: "Files", number: true, cell: (store) => number(store.file_counts.total) },
  { title: "Size", number: true, optional: true, cell: (store) => bytes(store.usage_bytes) },
  { title: "Created", optional: true, cell: (store) => ago(store.created_at) },
];

const link = (store: VectorStore) => path`/stores/${store.id}`;

export function StoresPage() {
  const stores = useList<VectorStore>("/vector_stores");
  const [isNaming, setNaming] = useState(false);
  const navigate = useNavigate();
  const create = (
    <Button variant="primary" icon={Plus} onPress={() => setNaming(true)}>
      New store
    </Button>
  );
  return (
    <Page title="Vector stores" actions={!!stores.data?.length && create}>
      <Loaded query={stores}>
        {(rows) =>
          rows.length ? (
            <Table label="Vector stores" rows={rows} columns={COLUMNS} link={link} />
          ) : (
            <Empty icon={Library} title="No vector stores yet" action={create}>
              A store holds the documents that assistants search and cite. Make one, and drop files into it.
            </Empty>
          )
        }
      </Loaded>
      <More list={stores} />
      {isNaming && (
        <NameDialog
          title="New vector store"
          action="Create"
          onSubmit={async (name) => navigate(link(await api.post("/vector_stores", { name })))}
          onClose={() => setNaming(false)}
        />
      )}
    </Page>
  );
}
