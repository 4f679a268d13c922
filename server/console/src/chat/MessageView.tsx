import { useDeferredValue, useMemo, useState, type ReactNode } from "react";

import type { Message, Part, Text } from "../api/types";
import { FileChips, StoredImage, useDownload } from "../files/stored";
import { Badge } from "../ui/feedback";
import { Markdown, OutsideLink, OwnLinks } from "../ui/Markdown";
import { CitationDialog } from "./CitationDialog";
import { withCitationLinks, type Citation } from "./citations";
import "./chat.css";

const CUTS: Record<string, string> = {
  content_filter: "Cut off by the content filter",
  max_tokens: "Cut off at the token limit",
  run_cancelled: "Stopped",
};

export const textOf = (message: Message) =>
  message.content.flatMap((part) => (part.type === "text" ? part.text.value : [])).join("\n\n");

export function MessageView({ message, actions }: { message: Message; actions?: ReactNode }) {
  const cut = message.incomplete_details?.reason;
  return (
    <article
      className="message"
      data-role={message.role}
      aria-label={message.role === "user" ? "User" : "Assistant"}
    >
      <div className="message-body">
        {message.content.map((part, at) => (
          <PartView key={at} part={part} message={message} />
        ))}
        <FileChips ids={message.attachments.map((attachment) => attachment.file_id)} />
      </div>
      <div className="message-actions row">
        {cut && <Badge tone="warning">{CUTS[cut] ?? "Incomplete"}</Badge>}
        {actions}
      </div>
    </article>
  );
}

function PartView({ part, message }: { part: Part; message: Message }) {
  if (part.type === "image_file")
    return <StoredImage id={part.image_file.file_id} alt={`Image from the ${message.role}`} />;
  if (part.type === "image_url") return <OutsideLink href={part.image_url.url}>Image</OutsideLink>;
  if (message.role === "assistant") return <Answer text={part.text} message={message} />;
  return (
    <p className="verbatim" dir="auto">
      {part.text.value}
    </p>
  );
}

function Answer({ text, message }: { text: Text; message: Message }) {
  // When tokens come faster than Markdown is parsed, some states are skipped.
  const shown = useDeferredValue(text);
  const { markdown, citations } = useMemo(() => withCitationLinks(shown), [shown]);
  const [opened, setOpened] = useState<Citation>();

  function ownLink(href: string, children: ReactNode) {
    const citation = citations[Number(/^#cite-(\d+)$/.exec(href)?.[1])];
    if (citation) {
      const label = `Source ${citation.number}: ${citation.fileName}`;
      return (
        <button
          className="citation"
          aria-label={label}
          title={citation.fileName}
          onClick={() => setOpened(citation)}
        >
          {citation.number}
        </button>
      );
    }
    const file = shown.annotations.find(
      (found) => found.text === href || encodeURI(found.text.toWellFormed()) === href,
    );
    return file?.type === "file_path" && <FileLink id={file.file_path.file_id}>{children}</FileLink>;
  }

  return (
    <>
      <OwnLinks value={ownLink}>
        <Markdown>{markdown}</Markdown>
      </OwnLinks>
      {citations.length > 0 && (
        <div className="row wrap">
          {citations
            .filter((citation, at) => citations.findIndex(({ number }) => number === citation.number) === at)
            .map((citation) => (
              <button key={citation.number} className="source" onClick={() => setOpened(citation)}>
                <span className="citation">{citation.number}</span>
                <span className="truncate">{citation.fileName}</span>
              </button>
            ))}
        </div>
      )}
      {opened && <CitationDialog message={message} citation={opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}

function FileLink({ id, children }: { id: string; children: ReactNode }) {
  const download = useDownload(id);
  return (
    <button className="text-link" onClick={() => download.mutate()}>
      {children}
    </button>
  );
}
