/** What each type of node looks like, and the settings that it has. */

import { Braces, Search, Sparkles, SquareTerminal, Workflow, Wrench, type LucideIcon } from "lucide-react";

import type { Tone } from "../ui/feedback";
import type { Option } from "../ui/fields";
import type { FlowNode, NodeType } from "./document";

export interface Setting {
  name: string;
  label: string;
  /** `json` is an object or a list; `either` may also be a text. */
  form: "text" | "json" | "either" | "number" | "switch" | "choice" | "model" | "flow" | "stores";
  help?: string;
  placeholder?: string;
  rows?: number;
  isProse?: boolean;
  /** Emptied, it is an empty text, where another would be left out. */
  isRequired?: boolean;
  options?: Option[];
}

interface Kind {
  label: string;
  help: string;
  icon: LucideIcon;
  tone: Tone;
  main: Setting[];
  more: Setting[];
  /** A new node's settings, given the node before it. */
  fresh: (before: FlowNode | undefined) => object;
}

const reading = (node: FlowNode | undefined) => `{{ ${node?.id ?? "input"} }}`;
const TEMPLATE = {
  form: "text",
  rows: 3,
  isRequired: true,
  help: "{{ input }} is the user's message, and {{ id }} the value of an earlier node.",
} as const;

export const KINDS: Record<NodeType, Kind> = {
  prompt: {
    label: "Prompt",
    help: "Asks a model, for text or JSON.",
    icon: Sparkles,
    tone: "accent",
    main: [
      { ...TEMPLATE, name: "prompt", label: "Prompt" },
      {
        name: "sources",
        label: "Sources",
        form: "text",
        help: "Passages to cite, such as a search node's id.",
      },
      { name: "schema", label: "JSON Schema", form: "json", rows: 1, placeholder: "None: the value is text" },
    ],
    more: [
      {
        name: "system",
        label: "System prompt",
        form: "text",
        rows: 1,
        placeholder: "The run's instructions",
      },
      { name: "model", label: "Model", form: "model", placeholder: "The run's model" },
      { name: "temperature", label: "Temperature", form: "number" },
      { name: "max_tokens", label: "Most tokens", form: "number" },
    ],
    fresh: (before) =>
      before?.type === "search" ? { prompt: "{{ input }}", sources: before.id } : { prompt: reading(before) },
  },
  search: {
    label: "Search",
    help: "Finds passages in vector stores.",
    icon: Search,
    tone: "info",
    main: [
      { ...TEMPLATE, name: "query", label: "Query" },
      { name: "max_results", label: "Most results", form: "number", placeholder: "5" },
      {
        name: "vector_store_ids",
        label: "Vector stores",
        form: "stores",
        help: "With none, it searches the run's.",
      },
    ],
    more: [],
    fresh: (before) => ({ query: reading(before) }),
  },
  tool: {
    label: "Tool",
    help: "Calls the web, a server tool or your function.",
    icon: Wrench,
    tone: "warning",
    main: [
      {
        name: "tool",
        label: "Tool",
        form: "either",
        rows: 1,
        isRequired: true,
        help: "web_search, web_fetch, wikipedia, arxiv, pubmed, or the name of one of the assistant's tools.",
      },
      {
        name: "arguments",
        label: "Arguments",
        form: "json",
        rows: 3,
        help: "JSON whose strings are templates.",
      },
    ],
    more: [
      { name: "name", label: "Operation", form: "text", help: "Which one, if the tool has several." },
      {
        name: "domains",
        label: "Domains",
        form: "text",
        help: "An expression that lists where the web tools may go.",
      },
    ],
    fresh: (before) => ({ tool: "web_search", arguments: { query: reading(before) } }),
  },
  code: {
    label: "Code",
    help: "Runs Python in the sandbox.",
    icon: SquareTerminal,
    tone: "success",
    main: [
      {
        ...TEMPLATE,
        name: "code",
        label: "Code",
        help: "Earlier nodes are variables. The last expression is the value.",
      },
    ],
    more: [],
    fresh: (before) => ({ code: `len(${before?.id ?? "input"})` }),
  },
  template: {
    label: "Template",
    help: "Joins or reshapes values, with no model.",
    icon: Braces,
    tone: "neutral",
    main: [{ ...TEMPLATE, name: "template", label: "Template", form: "either" }],
    more: [],
    fresh: (before) => ({ template: reading(before) }),
  },
  flow: {
    label: "Flow",
    help: "Runs another flow as one step.",
    icon: Workflow,
    tone: "accent",
    main: [
      { name: "flow_id", label: "Flow", form: "flow", isRequired: true },
      { name: "input", label: "Its input", form: "text", rows: 1, placeholder: "{{ input }}" },
      { name: "inputs", label: "Its settings", form: "json", rows: 1, placeholder: '{"depth": 2}' },
    ],
    more: [],
    fresh: (before) => ({ flow_id: "flow_research", input: reading(before) }),
  },
};

export const CONTROL: Setting[] = [
  { name: "when", label: "Only when", form: "text", rows: 1, placeholder: "Always" },
  { name: "each", label: "For each of", form: "text", help: "A list. The node runs for each {{ item }}." },
  { name: "max_items", label: "Most items", form: "number", placeholder: "100" },
  { name: "concurrency", label: "Items at once", form: "number", placeholder: "8" },
  { name: "optional", label: "Go on if it fails", form: "switch" },
  {
    name: "shows",
    label: "In the research graph",
    form: "choice",
    placeholder: "No special place",
    options: [
      { id: "findings", label: "Findings" },
      { id: "decision", label: "A decision" },
    ],
  },
];
