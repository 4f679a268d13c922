import { useMutation } from "@tanstack/react-query";
import { Pencil } from "lucide-react";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";

import { api, path } from "../api/client";
import { remember, SHOWN_IN_PLACE } from "../api/queries";
import type { List, Passage } from "../api/types";
import { IconButton } from "../ui/Button";
import { Id } from "../ui/Code";
import { DeleteButton } from "../ui/Dialog";
import { ErrorNotice, Loaded, Loading, Status } from "../ui/feedback";
import { SearchField } from "../ui/fields";
import { bytes, count } from "../ui/format";
import { NameDialog } from "../ui/NameDialog";
import { Page } from "../ui/Page";
import { Passages } from "./Passages";
import { StoreFiles, storeName, useStore } from "./StoreFiles";

export function StorePage() {
  const { id = "" } = useParams();
  const route = path`/vector_stores/${id}`;
  const store = useStore(id);
  const [isNaming, setNaming] = useState(false);
  const navigate = useNavigate();
  const actions = (
    <>
      <Id id={id} />
      <IconButton icon={Pencil} label="Rename" onPress={() => setNaming(true)} />
      <DeleteButton label="Delete store" onDelete={() => api.delete(route).then(() => navigate("/stores"))}>
        Assistants and threads that use it will no longer find its documents. The uploaded files stay.
      </DeleteButton>
    </>
  );
  return (
    <Page
      title={store.data ? storeName(store.data) : "Vector store"}
      parent={{ to: "/stores", label: "Vector stores" }}
      badge={store.data?.status === "expired" && <Status status="expired" />}
      actions={store.data && actions}
    >
      <Loaded query={store}>
        {({ file_counts: counts, usage_bytes: size }) => (
          <div className="store-page" key={id}>
            <section className="stack store-files">
              <div className="row">
                <h2 className="grow">Files</h2>
                <span className="muted small">
                  {count(counts.total, "file")} · {bytes(size)} indexed
                </span>
              </div>
              <StoreFiles storeId={id} destination={() => Promise.resolve(id)} />
            </section>
            <Search route={route} />
          </div>
        )}
      </Loaded>
      {isNaming && (
        <NameDialog
          title="Rename store"
          action="Rename"
          initial={store.data?.name}
          onSubmit={async (name) => remember(route, await api.post(route, { name }))}
          onClose={() => setNaming(false)}
        />
      )}
    </Page>
  );
}

function Search({ route }: { route: string }) {
  const search = useMutation({
    async mutationFn(query: string) {
      const found = await api.post<List<Passage & { filename: string }>>(`${route}/search`, { query });
      return found.data.map((result) => ({ ...result, file_name: result.filename }));
    },
    meta: SHOWN_IN_PLACE,
  });
  return (
    <section className="stack store-files">
      <h2>Search</h2>
      <SearchField
        label="Ask the documents"
        onSubmit={(query) => query.trim() && search.mutate(query)}
        onClear={search.reset}
      />
      {search.isIdle && (
        <p className="muted small">
          Type a question and press Enter to see the passages that an assistant would get, with their scores.
        </p>
      )}
      {search.isPending && <Loading />}
      <ErrorNotice error={search.error} />
      {search.data && <Passages passages={search.data} />}
    </section>
  );
}
