import {
  ChevronRight,
  FileSearch,
  MessageSquareText,
  SquareFunction,
  Terminal,
  Workflow,
  Wrench,
  type LucideIcon,
} from "lucide-react";
import { useState, type ReactNode } from "react";

import { path } from "../api/client";
import { useApi } from "../api/queries";
import type { Message, Step, ToolCall, TraceEntry, Usage } from "../api/types";
import { isApproval } from "../chat/ActionForm";
import { textOf } from "../chat/MessageView";
import { StoredImage } from "../files/stored";
import { Passages } from "../stores/Passages";
import { Code, Data } from "../ui/Code";
import { Loaded, Status, toneOf } from "../ui/feedback";
import { count, duration, parsed } from "../ui/format";
import { endOf } from "./timeline";

interface Span {
  start: number;
  end: number;
}

export const wholeSeconds = (seconds: number) => (seconds ? duration(seconds) : "< 1 s");

/** Its content is made only once it is opened. */
export function Fold({ title, children }: { title: ReactNode; children: () => ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight className="fold-mark" />
        {title}
      </summary>
      {isOpen && <div className="fold-content stack tight">{children()}</div>}
    </details>
  );
}

interface RowProps {
  icon: LucideIcon;
  title: string;
  status: string;
  start: number;
  end: number | null;
  took: string | false;
  usage: Usage | null;
  error: string | null | undefined;
  span: Span;
  children: () => ReactNode;
}

function Row({ icon: Icon, title, status, start, end, took, usage, error, span, children }: RowProps) {
  const share = (seconds: number) => `${(100 * seconds) / (span.end - span.start)}%`;
  const heading = (
    <span className="grow">
      <span className="row">
        <Icon className="muted" />
        <span className="grow truncate">{title}</span>
        {status !== "completed" && <Status status={status} />}
        <span className="muted small timeline-figures">
          {[usage?.total_tokens && count(usage.total_tokens, "token"), took].filter(Boolean).join(" · ")}
        </span>
      </span>
      <span className="timeline-track" data-tone={status === "completed" ? "accent" : toneOf(status)}>
        <span style={{ flexBasis: share(start - span.start) }} />
        <span style={{ flexBasis: share(Math.max((end ?? span.end) - start, 0)) }} />
      </span>
      {error && <span className="field-error verbatim">{error.slice(0, 1000)}</span>}
    </span>
  );
  return (
    <li>
      <Fold title={heading}>{children}</Fold>
    </li>
  );
}

const ICONS = { function: SquareFunction, file_search: FileSearch, code_interpreter: Terminal };

function titleOf(call: ToolCall) {
  if (call.type === "function") return `${isApproval(call) ? "Approval of " : ""}${call.function.name}`;
  return call.type === "file_search"
    ? `File search: ${count(call.file_search.results?.length ?? 0, "passage")}`
    : "Code";
}

interface StepProps {
  step: Step;
  threadId: string;
  span: Span;
  /** When the row above began, which is finer than a step's whole seconds. */
  notBefore: number;
}

export function StepRow({ step, threadId, span, notBefore }: StepProps) {
  const { step_details: details, created_at: start, status, usage } = step;
  const end = endOf(step);
  const common = {
    status,
    start: Math.max(start, notBefore),
    end,
    usage,
    span,
    error: step.last_error?.message,
    took: end !== null && wholeSeconds(end - start),
  };
  if (details.type === "message_creation") {
    const route = path`/threads/${threadId}/messages/${details.message_creation.message_id}`;
    return (
      <Row {...common} icon={MessageSquareText} title="Answer">
        {() => <RawMessage route={route} />}
      </Row>
    );
  }
  const calls = details.tool_calls;
  return (
    <Row
      {...common}
      icon={calls[0] ? ICONS[calls[0].type] : Wrench}
      title={calls.map(titleOf).join(", ") || "Tools"}
    >
      {() => calls.map((call) => <CallView key={call.id} call={call} />)}
    </Row>
  );
}

function RawMessage({ route }: { route: string }) {
  return <Loaded query={useApi<Message>(route)}>{(message) => <Data value={textOf(message)} />}</Loaded>;
}

function Labelled({ label, value }: { label: string; value: unknown }) {
  if (value == null) return null;
  return (
    <>
      <p className="muted small">{label}</p>
      <Data value={value} />
    </>
  );
}

function CallView({ call }: { call: ToolCall }) {
  if (call.type === "file_search") return <Passages passages={call.file_search.results ?? []} />;
  if (call.type === "function") {
    return (
      <>
        <Labelled label={`Arguments of ${call.function.name}`} value={parsed(call.function.arguments)} />
        <Labelled label="Output" value={call.function.output} />
      </>
    );
  }
  return (
    <>
      <Code>{call.code_interpreter.input}</Code>
      {call.code_interpreter.outputs.map((output, at) =>
        output.type === "logs" ? (
          <Labelled key={at} label="Output" value={output.logs} />
        ) : (
          <StoredImage key={at} id={output.image.file_id} alt="Image that the code made" />
        ),
      )}
    </>
  );
}

interface EntryProps {
  entry: TraceEntry;
  byParent: Map<string | null, TraceEntry[]>;
  span: Span;
}

export function EntryRow({ entry, byParent, span }: EntryProps) {
  const { started_at: start, ended_at: end, status, usage, error, iteration, index } = entry;
  const place = [
    iteration.length && `pass ${iteration.join(".")}`,
    index !== null && `item ${index + 1}`,
    entry.origin,
  ];
  const inner = byParent.get(entry.id);
  return (
    <Row
      {...{ start, end, status, usage, error, span }}
      icon={entry.type === "tool" ? Wrench : Workflow}
      title={[entry.name, ...place].filter(Boolean).join(" · ")}
      took={end !== null && duration(end - start)}
    >
      {() => (
        <>
          {inner && (
            <ol className="plain-list timeline">
              {inner.map((child) => (
                <EntryRow key={child.id} entry={child} byParent={byParent} span={span} />
              ))}
            </ol>
          )}
          <Labelled label="Input" value={entry.input} />
          <Labelled label="Output" value={entry.output} />
        </>
      )}
    </Row>
  );
}
