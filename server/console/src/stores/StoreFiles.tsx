import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { api, path } from "../api/client";
import { refresh, useApi, useList } from "../api/queries";
import type { StoreFile, VectorStore } from "../api/types";
import { FileDrop, UploadList } from "../files/FileDrop";
import { useUploads } from "../files/upload";
import { DeleteButton } from "../ui/Dialog";
import { ErrorNotice, Loaded, Status } from "../ui/feedback";
import { Switch } from "../ui/fields";
import { bytes, count } from "../ui/format";
import { More } from "../ui/Table";
import "./stores.css";

interface NamedFile extends StoreFile {
  filename: string;
  bytes: number;
}

export const storeName = (store: VectorStore) => store.name || "Untitled store";

const filesRoute = (storeId: string) => path`/locum/vector_stores/${storeId}/files`;

/** Keeps itself up to date while files are being indexed. */
export function useStore(id: string | undefined) {
  return useApi<VectorStore>(
    id && path`/vector_stores/${id}`,
    {},
    { refetchInterval: ({ state }) => (state.data?.file_counts.in_progress ? 700 : false) },
  );
}

const refreshStore = (id: string) =>
  Promise.all([refresh(path`/vector_stores/${id}`), refresh(filesRoute(id))]);

interface Props {
  storeId: string | undefined;
  /** Gives the store that dropped files go to, making it if there is none. */
  destination: () => Promise<string>;
}

export function StoreFiles({ storeId, destination }: Props) {
  const uploads = useUploads();
  const store = useStore(storeId);
  const drop = useMutation({
    async mutationFn(files: File[]) {
      if (!files.length) return;
      const id = await destination();
      uploads.add(files, async (file) => {
        await api.post(path`/vector_stores/${id}/files`, { file_id: file.id });
        void refreshStore(id);
      });
    },
  });
  return (
    <div className="stack store-files">
      <FileDrop label="Drop documents to search" onFiles={drop.mutate} />
      <UploadList {...uploads} />
      <ErrorNotice error={store.error} />
      {store.data && store.data.file_counts.total > 0 && <FileList key={storeId} store={store.data} />}
    </div>
  );
}

function FileList({ store: { id, file_counts: counts } }: { store: VectorStore }) {
  const [wantsFailed, setWantsFailed] = useState(false);
  const files = useList<NamedFile>(filesRoute(id), {
    filter: wantsFailed && counts.failed ? "failed" : null,
  });
  const remove = (file: NamedFile) =>
    api.delete(path`/vector_stores/${id}/files/${file.id}`).then(() => refreshStore(id));
  useEffect(() => void refresh(filesRoute(id)), [id, counts.completed, counts.failed, counts.total]);

  return (
    <>
      {counts.in_progress > 0 && (
        <div className="row small muted">
          <span className="grow">Indexing {count(counts.in_progress, "file")}</span>
          <progress aria-label="Indexing" max={counts.total} value={counts.total - counts.in_progress} />
        </div>
      )}
      {counts.failed > 0 && (
        <Switch
          label={`Show only the ${count(counts.failed, "failed file")}`}
          isSelected={wantsFailed}
          onChange={setWantsFailed}
        />
      )}
      <Loaded query={files}>
        {(rows) => (
          <ul className="plain-list file-list" aria-label="Files">
            {rows.map((file) => (
              <li key={file.id}>
                <div className="row">
                  <span className="grow truncate" title={file.filename}>
                    {file.filename}
                  </span>
                  <span className="muted small">{bytes(file.bytes)}</span>
                  <Status status={file.status} />
                  <DeleteButton compact label={`Remove ${file.filename}`} onDelete={() => remove(file)}>
                    Whatever searches this store will stop finding it at once.
                  </DeleteButton>
                </div>
                {file.last_error && <p className="field-error verbatim">{file.last_error.message}</p>}
              </li>
            ))}
          </ul>
        )}
      </Loaded>
      <More list={files} />
    </>
  );
}
