import type { Message, Text } from "../api/types";

/** A citation's marker means nothing without its run. */
function withoutMarkers({ value, annotations }: Text) {
  const markers = annotations.filter(({ type }) => type === "file_citation");
  return markers.reduce((text, marker) => text.replace(marker.text, ""), value);
}

/** A message as a request that makes it again. */
export function copyOf({ role, content, attachments, metadata }: Message) {
  const [first, second] = content;
  const parts = content.map((part) =>
    part.type === "text" ? { type: "text", text: withoutMarkers(part.text) } : part,
  );
  return {
    role,
    content: (first?.type === "text" && !second && withoutMarkers(first.text)) || parts,
    attachments: role === "user" && attachments.length ? attachments : undefined,
    metadata: Object.keys(metadata).length ? metadata : undefined,
  };
}
