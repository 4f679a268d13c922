import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Paperclip, Square } from "lucide-react";
import { useState, type KeyboardEvent } from "react";
import { FileTrigger } from "react-aria-components";

import { SHOWN_IN_PLACE } from "../api/queries";
import { UploadList } from "../files/FileDrop";
import { FileChips } from "../files/stored";
import { useUploads } from "../files/upload";
import { IconButton } from "../ui/Button";
import { ErrorNotice } from "../ui/feedback";

interface Props {
  /** If it fails, the text stays. */
  onSend: (text: string, fileIds: string[]) => Promise<unknown>;
  /** Given while a run is active. */
  onStop?: () => Promise<unknown>;
  mayAttach: boolean;
}

export function Composer({ onSend, onStop, mayAttach }: Props) {
  const [text, setText] = useState("");
  const [fileIds, setFileIds] = useState<string[]>([]);
  const uploads = useUploads();
  const stop = useMutation({ mutationFn: async () => onStop?.() });
  const send = useMutation({
    async mutationFn() {
      await onSend(text, fileIds);
      setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
      setFileIds((now) => now.filter((id) => !fileIds.includes(id)));
    },
    meta: SHOWN_IN_PLACE,
  });
  const maySend = !!text.trim() && !onStop && !send.isPending && !uploads.isBusy;

  function sendOnEnter(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    if (maySend) send.mutate();
  }

  const attach = (files: FileList | null) =>
    uploads.add(Array.from(files ?? []), ({ id }) => setFileIds((ids) => [...ids, id]));

  return (
    <div className="composer stack tight">
      <ErrorNotice error={send.error} />
      <UploadList {...uploads} />
      <FileChips ids={fileIds} onRemove={(id) => setFileIds(fileIds.filter((other) => other !== id))} />
      <div className="composer-box">
        <textarea
          aria-label="Message"
          placeholder="Write a message"
          rows={1}
          dir="auto"
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={sendOnEnter}
        />
        {mayAttach && (
          <FileTrigger allowsMultiple onSelect={attach}>
            <IconButton icon={Paperclip} label="Attach files" />
          </FileTrigger>
        )}
        {onStop ? (
          <IconButton
            variant="primary"
            icon={Square}
            label="Stop"
            isPending={stop.isPending}
            onPress={() => stop.mutate()}
          />
        ) : (
          <IconButton
            variant="primary"
            icon={ArrowUp}
            label="Send"
            isDisabled={!maySend}
            onPress={() => send.mutate()}
          />
        )}
      </div>
    </div>
  );
}
