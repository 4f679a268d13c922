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
  /** Why a search result led to nothing. */
  aside?: "not read" | "not used" | "seen before";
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

  /** `earlier` has the pages and passages that the rounds before found. */
  constructor(
    private number: number,
    private earlier: ReadonlySet<string>,
  ) {}

  readonly results = new Set<string>();

  query(entry: TraceEntry, text: string) {
    const query = this.card(this.queries, "query", text, text);
    query.entries.push(entry);
    for (const found of sourcesIn(entry.output)) {
      const isFirst = !this.known.has(`source ${keyOf(found)}`);
      const source = this.source(found, entry);
      const result = found.url ?? found.text ?? "";
      this.results.add(result);
      if (!source.from.includes(query)) source.from.push(query);
      const aside = this.earlier.has(result) ? "seen before" : found.url ? "not read" : undefined;
      if (isFirst || !aside) source.aside = aside;
    }
  }

  page(entry: TraceEntry, url: string) {
    const source = this.source({ url });
    source.entries.unshift(entry);
    source.aside = undefined;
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
      const from = keyOf(finding) ? [Object.assign(this.source(finding), { aside: undefined })] : [];
      Object.assign(card, { source: finding, entries: [entry], from });
    });
  }

  decide(entry: TraceEntry) {
    const used = new Set(this.findings.flatMap(({ from }) => from));
    for (const source of this.sources) if (used.size && !used.has(source)) source.aside ??= "not used";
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

export const cardsIn = ({ queries, sources, findings, decision }: Round) => [
  ...queries,
  ...sources,
  ...findings,
  ...(decision ? [decision] : []),
];

const isEmpty = (round: Round) => !cardsIn(round).length;

/** The executions that stand. Where a list was edited as a whole, its items follow suit. */
function* standing(entries: TraceEntry[], run: Run) {
  const edited = new Map(entries.flatMap((entry) => (entry.origin === "edited" ? [[entry.id, entry]] : [])));
  for (const entry of entries) {
    if (["cancelled", "skipped"].includes(entry.status)) continue;
    const shows = nodeAt(run, entry.id)?.shows;
    const list = entry.index === null ? undefined : edited.get(entry.parent_id ?? "");
    if (entry.type === "each" ? shows && edited.has(entry.id) : !list) yield { entry, shows };
    else if (list && !shows) yield { entry: { ...entry, output: fieldOf(list.output, String(entry.index)) } };
  }
}

/** `entries` are in the order in which they began. */
export function roundsOf(entries: TraceEntry[], run: Run): Round[] {
  const rounds: Gathering[] = [];
  const seen = new Set<string>();
  let round = new Gathering(0, seen);
  for (const { entry, shows } of standing(entries, run)) {
    gather(round, entry, shows);
    if (entry.type === "loop" && !isEmpty(round)) {
      round.decide(entry);
      for (const result of round.results) seen.add(result);
      round = new Gathering(rounds.push(round), seen);
    }
  }
  for (const added of run.added) {
    const key = keyOf(added);
    const reader = rounds.find(({ sources }) =>
      sources.some(({ source }) => source && keyOf(source) === key),
    );
    Object.assign((reader ?? round).source(added), { source: added, note: "Added by you", aside: undefined });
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
