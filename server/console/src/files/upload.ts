import { useRef, useState } from "react";

import { API_URL } from "../api/address";
import { credentials, refusal, unreachable } from "../api/client";
import type { StoredFile } from "../api/types";
import { useClosingGuard } from "../ui/LeaveGuard";

const AT_ONCE = 3;

export interface Upload {
  id: number;
  name: string;
  /** From 0 to 1. */
  progress: number;
  error?: string;
}

/** `fetch` reports no progress of what it sends. */
function send(file: File, headers: Record<string, string>, onProgress: (share: number) => void) {
  return new Promise<StoredFile>((resolve, reject) => {
    const form = new FormData();
    form.set("purpose", "assistants");
    form.set("file", file);
    const request = new XMLHttpRequest();
    request.open("POST", `${API_URL}/files`);
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onerror = () => reject(unreachable());
    request.onload = () => {
      if (request.status === 200) resolve(JSON.parse(request.responseText) as StoredFile);
      else reject(refusal(request.status, request.responseText));
    };
    request.send(form);
  });
}

/** Uploads a few files at a time. One leaves the list once it is put to use, or stays with its error. */
export function useUploads() {
  const [uploads, setUploads] = useState<Upload[]>([]);
  const lastId = useRef(0);
  const dismiss = (id: number) => setUploads((all) => all.filter((upload) => upload.id !== id));
  const change = (id: number, changes: Partial<Upload>) =>
    setUploads((all) => all.map((upload) => (upload.id === id ? { ...upload, ...changes } : upload)));

  function add(files: File[], putToUse: (file: StoredFile) => unknown) {
    // Files that are still waiting must not follow a switch to another project.
    const headers = credentials();
    const waiting = files.map((file) => ({ id: ++lastId.current, file }));
    const added = waiting.map(({ id, file }) => ({ id, name: file.name, progress: 0 }));
    setUploads((all) => [...all, ...added]);

    async function work() {
      for (let next; (next = waiting.shift());) {
        const { id, file } = next;
        try {
          await putToUse(await send(file, headers, (progress) => change(id, { progress })));
          dismiss(id);
        } catch (error) {
          change(id, { error: (error as Error).message });
        }
      }
    }
    for (let worker = 0; worker < AT_ONCE; worker++) void work();
  }

  const isBusy = uploads.some((upload) => !upload.error);
  useClosingGuard(isBusy);
  return { uploads, add, dismiss, isBusy };
}
