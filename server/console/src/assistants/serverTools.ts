import {
  BookOpen,
  Braces,
  FlaskConical,
  Globe,
  HeartPulse,
  Plug,
  Search,
  type LucideIcon,
} from "lucide-react";

import type { ServerTool } from "../api/types";
import { commaList, parsed } from "../ui/format";

export type Setting = Exclude<keyof ServerTool, "type" | "require_approval">;

/** How a setting is typed into a text field, and read from it. */
interface Notation {
  write: (value: never) => string;
  read: (text: string) => unknown;
  rows?: number;
}

const TEXT: Notation = { write: String, read: (text) => text };
const LIST: Notation = { write: (items: string[]) => items.join(", "), read: commaList };
const DOCUMENT: Notation = {
  write: (value: object | string) => (typeof value === "string" ? value : JSON.stringify(value, null, 2)),
  read: parsed,
  rows: 3,
};
const PAIRS: Notation = {
  write: (pairs: Record<string, string>) =>
    Object.entries(pairs)
      .map((pair) => pair.join(": "))
      .join("\n"),
  read: (text) => Object.fromEntries(text.split(/\s*\n\s*/).map(pairOf)),
  rows: 1,
};

function pairOf(line: string) {
  const [, name, value] = /^([^:\s]+)\s*:\s*(.+)$/.exec(line) ?? [];
  if (!name) throw new Error("Write each credential on a line of its own, as Name: value.");
  return [name, value] as const;
}

export const SETTINGS: Record<
  Setting,
  { notation: Notation; label: string; help?: string; placeholder?: string }
> = {
  url: { notation: TEXT, label: "Address", placeholder: "https://" },
  name: { notation: TEXT, label: "Or a local command", help: "Its name in locum.toml." },
  spec: { notation: DOCUMENT, label: "Or the description itself", help: "OpenAPI, in JSON or YAML." },
  server_url: { notation: TEXT, label: "Server", help: "Where calls go, if not where the description says." },
  operations: {
    notation: LIST,
    label: "Operations",
    help: "Names with commas between them.",
    placeholder: "All",
  },
  headers: {
    notation: PAIRS,
    label: "Secret headers",
    help: "Save the assistant to use them. They are stored encrypted and never shown again.",
    placeholder: "Authorization: Bearer …",
  },
  query: { notation: PAIRS, label: "Secret query parameters", placeholder: "api_key: …" },
  allowed_domains: {
    notation: LIST,
    label: "Allowed domains",
    help: "Names with commas between them.",
    placeholder: "Any",
  },
  language: { notation: TEXT, label: "Language", placeholder: "en" },
  max_results: {
    notation: { write: String, read: parsed },
    label: "Results for each search",
    placeholder: "5",
  },
};

export const SERVER_TOOLS: Record<
  ServerTool["type"],
  { label: string; help: string; icon: LucideIcon; settings: Setting[] }
> = {
  web_search: {
    label: "Web search",
    help: "Through the server's search engine",
    icon: Search,
    settings: ["allowed_domains", "max_results"],
  },
  web_fetch: {
    label: "Web pages",
    help: "Reads the page at an address",
    icon: Globe,
    settings: ["allowed_domains"],
  },
  wikipedia: {
    label: "Wikipedia",
    help: "Searches articles",
    icon: BookOpen,
    settings: ["language", "max_results"],
  },
  arxiv: { label: "arXiv", help: "Searches preprints", icon: FlaskConical, settings: ["max_results"] },
  pubmed: { label: "PubMed", help: "Searches medical papers", icon: HeartPulse, settings: ["max_results"] },
  openapi: {
    label: "OpenAPI service",
    help: "Calls an HTTP API from its description",
    icon: Braces,
    settings: ["url", "spec", "server_url", "operations", "headers", "query"],
  },
  mcp: {
    label: "MCP server",
    help: "Offers that server's tools",
    icon: Plug,
    settings: ["url", "name", "operations", "headers", "query"],
  },
};
