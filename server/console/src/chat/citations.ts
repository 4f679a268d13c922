import { api, path } from "../api/client";
import { fetchAll } from "../api/queries";
import type { List, Message, Step, Text, TraceEntry } from "../api/types";
import { passageText } from "../stores/Passages";

export interface Citation {
  number: number;
  /** Such as 【1:0†manual.pdf】: the run's first search, and its best result. */
  marker: string;
  fileId: string;
  fileName: string;
  /** The words that lead up to it. */
  claim: string;
}

export const WITH_PASSAGES = {
  order: "asc",
  "include[]": "step_details.tool_calls[*].file_search.results[*].content",
};

/** Turns markers into links to `#cite-N`, where N is a place in `citations`. */
export function withCitationLinks({ value, annotations }: Text) {
  const citations: Citation[] = [];
  const numbers = new Map<string, number>();
  let markdown = "";
  let at = 0;
  let claim = "";
  for (const annotation of annotations) {
    const start = value.indexOf(annotation.text, at);
    if (annotation.type !== "file_citation" || start < 0) continue;
    const marker = annotation.text;
    const before = value.slice(at, start);
    if (before.trim().length > 1) claim = sentences(before.trim()).at(-1) ?? "";
    const number = numbers.get(marker) ?? numbers.size + 1;
    numbers.set(marker, number);
    // The word joiner keeps a "!" before the link from making it an image.
    markdown += `${before}\u2060[${number}](#cite-${citations.length})`;
    const fileName = /†(.*)】/.exec(marker)?.[1] ?? "Source";
    citations.push({ number, marker, fileId: annotation.file_citation.file_id, fileName, claim });
    at = start + marker.length;
  }
  return { markdown: markdown + value.slice(at), citations };
}

export async function passageOf({ thread_id: threadId, run_id: runId }: Message, citation: Citation) {
  if (!runId) return null;
  const route = path`/threads/${threadId}/runs/${runId}`;
  const searches = (await fetchAll<Step>(`${route}/steps`, WITH_PASSAGES))
    .flatMap(({ step_details: details }) => (details.type === "tool_calls" ? details.tool_calls : []))
    .filter((call) => call.type === "file_search");
  const [, search, rank] = /(\d+):(\d+)/.exec(citation.marker) ?? [];
  const passage = searches[Number(search) - 1]?.file_search.results?.[Number(rank)];
  if (passage?.file_id === citation.fileId) return { text: passageText(passage), score: passage.score };
  return foundByFlow(route, citation);
}

/** A flow's searches are in its trace. */
async function foundByFlow(route: string, { marker }: Citation) {
  for (let after: number | undefined = 0; after !== undefined;) {
    const page: List<TraceEntry> = await api.get(`/locum${route}/trace`, { after, limit: 100 });
    const source = page.data
      .flatMap(({ output }) => output as { citation?: string; text: string; score?: number } | null)
      .find((found) => found?.citation === marker);
    if (source) return source;
    after = page.has_more ? page.data.at(-1)?.revision : undefined;
  }
  return null;
}

function segments(text: string, granularity: "word" | "sentence") {
  return [...new Intl.Segmenter(undefined, { granularity }).segment(text)];
}

/** A PDF breaks its lines in mid-sentence, so only a blank line counts as a break. */
function sentences(text: string) {
  const unwrapped = text.replace(/(?<!\n)\n(?!\n)/g, " ");
  return segments(unwrapped, "sentence").map(({ index, segment }) =>
    text.slice(index, index + segment.length),
  );
}

function wordsOf(text: string) {
  return new Set(
    segments(text.toLowerCase(), "word").flatMap((found) => (found.isWordLike ? found.segment : [])),
  );
}

/** The passage in three parts, around the sentence that shares its rarest words with the claim. */
export function aroundClaim(passage: string, claim: string) {
  const parts = sentences(passage);
  const words = parts.map(wordsOf);
  const weights = [...wordsOf(claim)].map(
    (word) => [word, 1 / words.filter((own) => own.has(word)).length] as const,
  );
  const scores = words.map((own) =>
    weights.reduce((sum, [word, weight]) => sum + (own.has(word) ? weight : 0), 0),
  );
  const best = scores.indexOf(Math.max(...scores));
  if (!scores[best]) return [passage, "", ""];
  return [parts.slice(0, best), parts.slice(best, best + 1), parts.slice(best + 1)].map((some) =>
    some.join(""),
  );
}
