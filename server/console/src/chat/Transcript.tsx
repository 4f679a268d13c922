import { LoaderCircle, Workflow } from "lucide-react";
import { memo, type ReactNode } from "react";

import { useApi } from "../api/queries";
import { useTrace } from "../api/trace";
import { isActive, type Message, type Run } from "../api/types";
import { flowRunLink } from "../flows/links";
import { LinkButton } from "../ui/Button";
import { Code } from "../ui/Code";
import { ErrorNotice, Loading, Notice } from "../ui/feedback";
import { More } from "../ui/Table";
import { ActionForm } from "./ActionForm";
import { MessageView } from "./MessageView";
import { runRoute, type Conversation } from "./useConversation";

interface Props {
  conversation: Conversation;
  /** Keep its identity, so that a token does not render every message again. */
  actions?: (message: Message) => ReactNode;
  empty: ReactNode;
}

const Row = memo(function Row({ message, actions }: { message: Message } & Pick<Props, "actions">) {
  return <MessageView message={message} actions={actions?.(message)} />;
});

export function Transcript({ conversation, actions, empty }: Props) {
  const { messages, stored, run, submit } = conversation;
  const calls = run?.required_action?.submit_tool_outputs.tool_calls;
  return (
    <div
      className="transcript"
      role="log"
      aria-label="Messages"
      aria-busy={!!run && isActive(run) && !calls}
      tabIndex={0}
    >
      <div className="transcript-column">
        <More list={stored}>Show earlier messages</More>
        {stored.isLoading && <Loading />}
        {!stored.isLoading && !stored.error && !messages.length && !run && empty}
        {messages.map((message) => (
          <Row key={message.id} message={message} actions={actions} />
        ))}
        <ErrorNotice error={stored.error} onRetry={stored.refetch} />
        {run && calls && (
          <ActionForm key={calls[0]?.id} calls={calls} onSubmit={(outputs) => submit(run, outputs)} />
        )}
        {run && isActive(run) && !calls && <Activity run={run} conversation={conversation} />}
        {run && <Outcome run={run} />}
        {run && <CanvasLink run={run} />}
      </div>
    </div>
  );
}

export function Outcome({ run }: { run: Run }) {
  if (run.last_error) return <Notice tone="danger">The run failed. {run.last_error.message}</Notice>;
  if (run.status === "cancelled") return <Notice tone="neutral">The run was stopped.</Notice>;
  if (run.status === "expired") return <Notice tone="warning">The run expired while it waited.</Notice>;
  if (run.incomplete_details)
    return <Notice tone="warning">The run reached its {run.incomplete_details.reason}.</Notice>;
  return null;
}

export function CanvasLink({ run }: { run: Run }) {
  if (run.locum?.architecture !== "flow") return null;
  return (
    <LinkButton compact icon={Workflow} to={flowRunLink(run.thread_id, run.id)}>
      Open on the canvas
    </LinkButton>
  );
}

const AT_WORK = {
  file_search: "Searching the files",
  code_interpreter: "Running code",
  function: "Calling a function",
};

function Activity({ run, conversation: { tool, messages } }: { run: Run; conversation: Conversation }) {
  const isFlow = run.locum?.architecture === "flow";
  const flow = useApi<{ status: string }>(
    isFlow ? `/locum${runRoute(run)}/flow` : undefined,
    {},
    { refetchInterval: 2000 },
  );
  const isTraced = isFlow || !!run.locum?.tools?.length;
  const { entries } = useTrace(run.thread_id, isTraced ? run.id : undefined);
  const running = [...new Set(entries.filter(({ status }) => status === "running").map(({ name }) => name))];
  let doing = messages.at(-1)?.status === "in_progress" ? "Writing" : "Thinking";
  if (tool) doing = AT_WORK[tool.type];
  if (running.length) doing = `Running ${running.join(", ")}`;
  if (run.status === "cancelling") doing = "Stopping";
  else if (flow.data?.status === "paused")
    return <Notice>The flow is paused. Resume it on the canvas.</Notice>;
  return (
    <div className="stack tight">
      <div className="row muted">
        <LoaderCircle className="spin" />
        <span className="truncate">{doing}…</span>
      </div>
      {tool?.code && <Code>{tool.code}</Code>}
    </div>
  );
}
