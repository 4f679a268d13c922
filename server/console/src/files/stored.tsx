import { useMutation, useQuery } from "@tanstack/react-query";
import { FileText, X } from "lucide-react";
import { useCallback } from "react";
import { Button as PlainButton } from "react-aria-components";

import { api, path, request } from "../api/client";
import { useApi } from "../api/queries";
import type { StoredFile } from "../api/types";
import { IconButton } from "../ui/Button";
import { ErrorNotice, Loading } from "../ui/feedback";
import "./files.css";

/** A blob has the console's origin, so it never gets a type that a browser would run, such as HTML or SVG. */
const inert = (blob: Blob, type = "application/octet-stream") => blob.slice(0, blob.size, type);

export function save(blob: Blob, name: string) {
  const href = URL.createObjectURL(inert(blob));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const content = async (id: string) => (await request(path`/files/${id}/content`)).blob();

export function useDownload(id: string) {
  return useMutation({
    async mutationFn() {
      const [file, blob] = await Promise.all([api.get<StoredFile>(path`/files/${id}`), content(id)]);
      save(blob, file.filename.replace(/.*\//, ""));
    },
  });
}

export function FileChip({ id, onRemove }: { id: string; onRemove?: () => void }) {
  const file = useApi<StoredFile>(path`/files/${id}`, {}, { staleTime: Infinity });
  const download = useDownload(id);
  const name = file.data?.filename ?? (file.error ? "Unavailable file" : "File");
  return (
    <span className="file-chip">
      <PlainButton aria-label={`Download ${name}`} onPress={() => download.mutate()}>
        <FileText />
        <span className="truncate">{name}</span>
      </PlainButton>
      {onRemove && <IconButton compact icon={X} label={`Remove ${name}`} onPress={onRemove} />}
    </span>
  );
}

export function StoredImage({ id, alt }: { id: string; alt: string }) {
  const { data: blob, error } = useQuery({
    queryKey: ["image", id],
    queryFn: () => content(id),
    staleTime: Infinity,
  });
  const show = useCallback(
    (image: HTMLImageElement) => {
      if (!blob) return;
      // Browsers tell PNG, JPEG, GIF and WebP apart by their bytes.
      const url = (image.src = URL.createObjectURL(inert(blob, "image/png")));
      return () => URL.revokeObjectURL(url);
    },
    [blob],
  );
  if (error) return <ErrorNotice error={error} />;
  return blob ? <img ref={show} className="stored-image" alt={alt} /> : <Loading />;
}

export function FileChips({ ids, onRemove }: { ids: string[]; onRemove?: (id: string) => void }) {
  if (!ids.length) return null;
  return (
    <div className="row wrap">
      {[...new Set(ids)].map((id) => (
        <FileChip key={id} id={id} onRemove={onRemove && (() => onRemove(id))} />
      ))}
    </div>
  );
}
