import { useState } from "react";
import { useNavigate } from "react-router";

import { api, path } from "../api/client";
import { fetchAll, useAll } from "../api/queries";
import type { Assistant, Message, Run, Thread } from "../api/types";
import { assistantName } from "../assistants/settings";
import { copyOf } from "../chat/copies";
import { textOf } from "../chat/MessageView";
import { FormDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/feedback";
import { Select, TextField } from "../ui/fields";

interface Props {
  thread: Thread;
  message: Message;
  assistantId: string | undefined;
  onClose: () => void;
}

async function rerun(thread: Thread, message: Message, text: string, assistantId: string | null) {
  const earlier = await fetchAll<Message>(path`/threads/${thread.id}/messages`, { after: message.id });
  const images = message.content.filter(({ type }) => type !== "text");
  const edited: Message = {
    ...message,
    content: [{ type: "text", text: { value: text, annotations: [] } }, ...images],
  };
  const messages = [...earlier.toReversed(), edited].filter(({ content }) => content.length).map(copyOf);
  return api.post<Run>("/threads/runs", {
    assistant_id: assistantId,
    thread: { messages, tool_resources: thread.tool_resources, metadata: { rerun_of: thread.id } },
  });
}

export function RerunDialog({ thread, message, assistantId, onClose }: Props) {
  const [text, setText] = useState(textOf(message));
  const [chosen, setChosen] = useState(assistantId);
  const assistants = useAll<Assistant>("/assistants");
  const navigate = useNavigate();
  const options =
    assistants.data?.map((assistant) => ({ id: assistant.id, label: assistantName(assistant) })) ?? [];
  const value = options.find(({ id }) => id === chosen)?.id ?? null;
  return (
    <FormDialog
      title="Edit and rerun"
      action="Rerun as a new thread"
      wide
      onClose={onClose}
      onSubmit={async () => navigate(path`/threads/${(await rerun(thread, message, text, value)).thread_id}`)}
    >
      <TextField
        label="Message"
        help="The new thread gets the messages before this one. This thread stays as it is."
        rows={4}
        value={text}
        onChange={setText}
        isRequired
        autoFocus
      />
      <Select label="Assistant" options={options} value={value} onChange={setChosen} isRequired />
      <ErrorNotice error={assistants.error} />
    </FormDialog>
  );
}
