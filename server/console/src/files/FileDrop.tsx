import { Upload as UploadIcon, X } from "lucide-react";
import { DropZone, FileTrigger, type DropItem } from "react-aria-components";

import { Button, IconButton } from "../ui/Button";
import { Notice } from "../ui/feedback";
import { count } from "../ui/format";
import type { useUploads } from "./upload";
import "./files.css";

const SHOWN_UPLOADS = 4;

async function filesIn(items: Iterable<DropItem> | AsyncIterable<DropItem>): Promise<File[]> {
  const files: File[] = [];
  for await (const item of items) {
    if (item.kind === "file") files.push(await item.getFile());
    // A folder's hidden entries, such as .git and .env, are not what its owner means to share.
    if (item.kind === "directory") files.push(...(await filesIn(visible(item.getEntries()))));
  }
  return files;
}

async function* visible<Entry extends { name: string }>(entries: AsyncIterable<Entry>) {
  for await (const entry of entries) if (!entry.name.startsWith(".")) yield entry;
}

export function FileDrop({ label, onFiles }: { label: string; onFiles: (files: File[]) => void }) {
  return (
    <DropZone className="drop" aria-label={label} onDrop={({ items }) => void filesIn(items).then(onFiles)}>
      <UploadIcon />
      <span>{label}</span>
      <FileTrigger allowsMultiple onSelect={(files) => onFiles(Array.from(files ?? []))}>
        <Button compact>Choose files</Button>
      </FileTrigger>
    </DropZone>
  );
}

export function UploadList({ uploads, dismiss }: ReturnType<typeof useUploads>) {
  const going = uploads.filter((upload) => !upload.error);
  return (
    <>
      {going.slice(0, SHOWN_UPLOADS).map(({ id, name, progress }) => (
        <div key={id} className="row small">
          <span className="grow truncate">{name}</span>
          <progress value={progress} aria-label={`Uploading ${name}`} />
        </div>
      ))}
      {going.length > SHOWN_UPLOADS && (
        <p className="muted small">and {count(going.length - SHOWN_UPLOADS, "more file")}</p>
      )}
      {uploads
        .filter((upload) => upload.error)
        .map(({ id, name, error }) => (
          <Notice
            key={id}
            tone="danger"
            action={<IconButton compact icon={X} label="Dismiss" onPress={() => dismiss(id)} />}
          >
            {name}: {error}
          </Notice>
        ))}
    </>
  );
}
