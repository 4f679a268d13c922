import { ListTree, MessageSquareText, MessagesSquare, Pencil } from "lucide-react";
import { useCallback, useState } from "react";
import { useLocation, useNavigate, useParams, useSearchParams } from "react-router";

import { api, path } from "../api/client";
import { useApi, useList } from "../api/queries";
import type { Message, Run, Thread } from "../api/types";
import { Transcript } from "../chat/Transcript";
import { useConversation } from "../chat/useConversation";
import { Button, LinkButton } from "../ui/Button";
import { Id } from "../ui/Code";
import { DeleteButton } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/feedback";
import { Select } from "../ui/fields";
import { moment, words } from "../ui/format";
import { Page } from "../ui/Page";
import { Split } from "../ui/Split";
import { Facts, More } from "../ui/Table";
import { RerunDialog } from "./RerunDialog";
import { InspectButton, RunInspector } from "./RunInspector";

export function ThreadPage() {
  const { id = "" } = useParams();
  const thread = useApi<Thread>(path`/threads/${id}`);
  if (thread.data) return <ThreadView key={id} thread={thread.data} />;
  return (
    <Page title="Thread" parent={PARENT}>
      <Loaded query={thread}>{() => null}</Loaded>
    </Page>
  );
}

const PARENT = { to: "/threads", label: "Threads" };

const EMPTY = (
  <Empty icon={MessagesSquare} title="No messages">
    Nothing has been said in this thread.
  </Empty>
);

function Actions({ thread, run }: { thread: Thread; run: Run | undefined }) {
  const navigate = useNavigate();
  return (
    <>
      <Id id={thread.id} />
      {run && (
        <LinkButton icon={MessageSquareText} to={path`/assistants/${run.assistant_id}?thread=${thread.id}`}>
          Continue
        </LinkButton>
      )}
      <DeleteButton
        label="Delete thread"
        onDelete={() => api.delete(path`/threads/${thread.id}`).then(() => navigate("/threads"))}
      >
        Its messages and runs will be gone for good.
      </DeleteButton>
    </>
  );
}

function ThreadView({ thread }: { thread: Thread }) {
  const conversation = useConversation(thread.id);
  const [edited, setEdited] = useState<Message>();
  const [search] = useSearchParams();
  const { key: visit } = useLocation();
  const navigate = useNavigate();
  const inspect = useCallback(
    (run: string) => void navigate(path`?run=${run}`, { replace: true }),
    [navigate],
  );
  const { run } = conversation;

  const messageActions = useCallback(
    (message: Message) =>
      message.role === "user" ? (
        <Button
          variant="quiet"
          compact
          className="square"
          icon={Pencil}
          aria-label="Edit and rerun"
          onPress={() => setEdited(message)}
        />
      ) : (
        <InspectButton message={message} onInspect={inspect} />
      ),
    [inspect],
  );
  return (
    <Page title="Thread" parent={PARENT} actions={<Actions thread={thread} run={run} />} fill>
      <Split
        columns="minmax(0, 1fr) minmax(380px, 42%)"
        reveal={visit}
        panes={[
          {
            label: "Messages",
            content: <Transcript conversation={conversation} actions={messageActions} empty={EMPTY} />,
          },
          {
            label: "Runs",
            content: (
              <Runs thread={thread} newest={run} runId={search.get("run") ?? run?.id} onChoose={inspect} />
            ),
          },
        ]}
      />
      {edited && (
        <RerunDialog
          thread={thread}
          message={edited}
          assistantId={answererOf(edited, conversation.messages) ?? run?.assistant_id}
          onClose={() => setEdited(undefined)}
        />
      )}
    </Page>
  );
}

function answererOf(message: Message, all: Message[]) {
  return all.slice(all.findIndex(({ id }) => id === message.id)).find((later) => later.assistant_id)
    ?.assistant_id;
}

interface RunsProps {
  thread: Thread;
  newest: Run | undefined;
  runId: string | undefined;
  onChoose: (runId: string) => void;
}

function Runs({ thread, newest, runId, onChoose }: RunsProps) {
  const runs = useList<Run>(path`/threads/${thread.id}/runs`);
  const options = runs.data?.map((listed) => {
    const { id, created_at: at, status } = listed.id === newest?.id ? newest : listed;
    return { id, label: `${moment(at)} · ${words(status)}` };
  });
  return (
    <div className="pane-content stack">
      {options && options.length > 1 && (
        <div className="row">
          <Select
            className="grow"
            label="Run"
            hideLabel
            placeholder="Another run"
            options={options}
            value={runId ?? null}
            onChange={onChoose}
          />
          <More list={runs}>Earlier runs</More>
        </div>
      )}
      {runId && <RunInspector threadId={thread.id} runId={runId} />}
      {options?.length === 0 && (
        <Empty icon={ListTree} title="No runs">
          No assistant has answered here. Edit a message to run it in a new thread.
        </Empty>
      )}
      {Object.keys(thread.metadata).length > 0 && (
        <div className="stack tight">
          <h2>The thread's metadata</h2>
          <Facts facts={Object.entries(thread.metadata)} />
        </div>
      )}
    </div>
  );
}
