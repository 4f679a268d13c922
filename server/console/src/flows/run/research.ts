/** A trace as rounds of research: queries find sources, which give findings, which lead to a decision. */

import type { TraceEntry } from "../../api/types";
import { fieldOf, nodeAt, sourcesIn, textIn, type FlowRun, type Source } from "./state";

export interface Card {
  /** It stays the same as the trace grows. */
  id: string;
  kind: "query" | "source" | "finding" | "decision";
  text: string;
  /** The executions that it comes from. */
  entries: TraceEntry[];
  /** The card that led to it, and any others. */
  from: Card[];
  source?: Source;
  note?: string;
  /** A search result that nothing has opened. */
  isUnread?: boolean;
}

export interface Round {
  queries: Card[];
  sources: Card[];
  findings: Card[];
  decision?: Card;
}

type Run = Pick<FlowRun, "document" | "sub_flows" | "added">;

const keyOf = ({ url, file_id, citation, title }: Source) => url ?? file_id ?? citation ?? title ?? "";

export const siteOf = (url: string) => /^\w+:\/\/(?:[^/?#]*@)?(?:www\.)?([^/?#:]+)/.exec(url)?.[1];

class Gathering implements Round {
  queries: Card[] = [];
  sources: Card[] = [];
  findings: Card[] = [];
  decision?: Card;
  private known = new Map<string, Card>();

  constructor(private number: number) {}

  query(entry: TraceEntry, text: string) {
    const query = this.card(this.queries, "query", text, text);
    query.entries.push(entry);
    for (const found of sourcesIn(entry.output)) {
      const source = this.source(found, entry);
      if (!source.from.includes(query)) source.from.push(query);
      source.isUnread ??= !!found.url;
    }
  }

  page(entry: TraceEntry, url: string) {
    const source = this.source({ url });
    source.entries.unshift(entry);
    source.isUnread = false;
    const [page] = sourcesIn(entry.output);
    if (!page) return;
    Object.assign(source, { source: page, text: page.title ?? source.text });
    // After a redirect, findings name the address that it led to.
    this.known.set(`source ${keyOf(page)}`, source);
  }

  source(found: Source, entry?: TraceEntry) {
    const source = this.card(this.sources, "source", keyOf(found), found.title ?? found.url ?? "Untitled");
    source.source ??= found;
    source.note ??= found.url ? siteOf(found.url) : found.file_id ? "File" : undefined;
    if (entry && !source.entries.includes(entry)) source.entries.push(entry);
    return source;
  }

  found(entry: TraceEntry) {
    sourcesIn(entry.output).forEach((finding, at) => {
      const card = this.card(this.findings, "finding", `${entry.id} ${at}`, finding.text ?? "");
      const from = keyOf(finding) ? [Object.assign(this.source(finding), { isUnread: false })] : [];
      Object.assign(card, { source: finding, entries: [entry], from });
    });
  }

  decide(entry: TraceEntry) {
    const card = (this.decision ??= this.card([], "decision", "", ""));
    card.entries.push(entry);
    if (entry.type === "loop") card.note = verdictOf(entry.output);
    else card.text = reasonOf(entry);
  }

  private card(list: Card[], kind: Card["kind"], key: string, text: string) {
    let card = this.known.get(`${kind} ${key}`);
    if (!card) {
      card = { id: `${this.number} ${kind} ${key}`, kind, text, entries: [], from: [] };
      this.known.set(`${kind} ${key}`, card);
      list.push(card);
    }
    return card;
  }
}

function verdictOf(verdict: unknown) {
  if (fieldOf(verdict, "again")) return "Another round";
  return fieldOf(verdict, "reason") === "max_iterations" ? "Stopped at the limit" : "No further round";
}

function reasonOf({ output, status }: TraceEntry) {
  if (status === "running") return "Weighing the findings…";
  const missing = textIn(output, "missing");
  if (missing) return `Still missing: ${missing}`;
  if (fieldOf(output, "done") === true) return "Nothing is missing.";
  return typeof output === "string" ? output : JSON.stringify(output ?? "");
}

const isEmpty = ({ queries, sources, findings, decision }: Round) =>
  !(queries.length + sources.length + findings.length) && !decision;

/** `entries` are in the order in which they began. */
export function roundsOf(entries: TraceEntry[], run: Run): Round[] {
  // A list that was edited as a whole stands in for its items.
  const replaced = new Set(entries.flatMap(({ id, origin }) => (origin === "edited" ? id : [])));
  const rounds: Gathering[] = [];
  let round = new Gathering(0);
  for (const entry of entries) {
    if (["cancelled", "skipped"].includes(entry.status) || replaced.has(entry.parent_id ?? "")) continue;
    if (entry.type === "each" && !replaced.has(entry.id)) continue;
    gather(round, entry, nodeAt(run, entry.id)?.shows);
    if (entry.type === "loop" && !isEmpty(round)) {
      round.decide(entry);
      round = new Gathering(rounds.push(round));
    }
  }
  for (const added of run.added) {
    const key = keyOf(added);
    const reader = rounds.find(({ sources }) =>
      sources.some(({ source }) => source && keyOf(source) === key),
    );
    Object.assign((reader ?? round).source(added), { source: added, note: "Added by you", isUnread: false });
  }
  return isEmpty(round) ? rounds : [...rounds, round];
}

function gather(round: Gathering, entry: TraceEntry, shows: string | undefined) {
  const given =
    entry.type === "tool" ? fieldOf(entry.input, "arguments") : entry.type === "search" && entry.input;
  const [query, url] = [textIn(given, "query"), textIn(given, "url")];
  if (query) round.query(entry, query);
  else if (url) round.page(entry, url);
  if (shows === "findings") round.found(entry);
  if (shows === "decision") round.decide(entry);
}
