import type { Passage } from "../api/types";
import "./stores.css";

export const passageText = (passage: Passage) => passage.content?.map(({ text }) => text).join("\n") ?? "";

export function Passages({ passages }: { passages: Passage[] }) {
  if (!passages.length) return <p className="muted">No passage matches.</p>;
  return (
    <ol className="plain-list stack tight" aria-label="Passages">
      {passages.map((passage, at) => (
        <li key={at}>
          <details className="passage">
            <summary>
              <span className="row">
                <strong className="grow truncate">{passage.file_name}</strong>
                <progress value={passage.score} aria-hidden />
                <span className="mono" title="Score">
                  {passage.score.toFixed(3)}
                </span>
              </span>
              <span className="passage-start">{passageText(passage).slice(0, 400)}</span>
            </summary>
            <p className="verbatim" dir="auto">
              {passageText(passage)}
            </p>
          </details>
        </li>
      ))}
    </ol>
  );
}
