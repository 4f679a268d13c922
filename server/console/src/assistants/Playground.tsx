import { CodeXml, ListTree, MessageSquareText, SquarePen } from "lucide-react";
import { useCallback, useState } from "react";
import { Link, useSearchParams } from "react-router";

import { api, path } from "../api/client";
import { isActive, type AssistantSettings, type Message, type Thread } from "../api/types";
import { Composer } from "../chat/Composer";
import { Transcript } from "../chat/Transcript";
import { useConversation } from "../chat/useConversation";
import { InspectButton, RunInspector } from "../threads/RunInspector";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Empty } from "../ui/feedback";
import { CodeDialog } from "./CodeDialog";
import { overrides, runsCode, searches } from "./settings";

const EMPTY = (
  <Empty icon={MessageSquareText} title="Try your assistant">
    Send a message. It uses the settings on this page, saved or not, so you can try a change before your
    applications get it.
  </Empty>
);

export function Playground({ assistantId, settings }: { assistantId: string; settings: AssistantSettings }) {
  const [search, setSearch] = useSearchParams();
  const threadId = search.get("thread") ?? undefined;
  const conversation = useConversation(threadId);
  const [inspected, setInspected] = useState<string>();
  const [showsCode, setShowsCode] = useState(false);
  const { run } = conversation;
  const readers = [searches(settings) && "file_search", runsCode(settings) && "code_interpreter"].filter(
    Boolean,
  );

  async function send(content: string, fileIds: string[]) {
    const id = threadId ?? (await api.post<Thread>("/threads")).id;
    setSearch({ thread: id }, { replace: true });
    const attachments = fileIds.map((fileId) => ({
      file_id: fileId,
      tools: readers.map((type) => ({ type })),
    }));
    const message = { role: "user", content, attachments };
    await conversation.start(id, {
      assistant_id: assistantId,
      ...overrides(settings),
      additional_messages: [message],
    });
  }

  const actions = useCallback(
    (message: Message) => <InspectButton message={message} onInspect={setInspected} />,
    [],
  );
  return (
    <>
      <div className="toolbar row">
        <h2 className="grow truncate">Playground</h2>
        <Button
          variant="quiet"
          compact
          icon={ListTree}
          isDisabled={!run}
          onPress={() => setInspected(run?.id)}
        >
          Last run
        </Button>
        <Button variant="quiet" compact icon={CodeXml} onPress={() => setShowsCode(true)}>
          Code
        </Button>
        <Button variant="quiet" compact icon={SquarePen} isDisabled={!threadId} onPress={() => setSearch({})}>
          New thread
        </Button>
      </div>
      <Transcript conversation={conversation} actions={actions} empty={EMPTY} />
      <Composer
        onSend={send}
        onStop={run && isActive(run) ? () => conversation.stop(run) : undefined}
        mayAttach={readers.length > 0}
      />
      {threadId && inspected && (
        <RunDialog threadId={threadId} runId={inspected} onClose={() => setInspected(undefined)} />
      )}
      {showsCode && (
        <CodeDialog
          settings={settings}
          messages={conversation.messages}
          onClose={() => setShowsCode(false)}
        />
      )}
    </>
  );
}

function RunDialog({ threadId, runId, onClose }: { threadId: string; runId: string; onClose: () => void }) {
  return (
    <Dialog title="Run" wide onClose={onClose}>
      <RunInspector threadId={threadId} runId={runId} />
      <Link to={path`/threads/${threadId}?run=${runId}`}>Open the thread</Link>
    </Dialog>
  );
}
