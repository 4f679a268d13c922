/** A new id for a node, in its edges and wherever a template, an expression or code reads it. */

import type { FlowDocument, FlowNode } from "../document";

const EXPRESSIONS = ["when", "each", "sources", "domains", "code"];
const TEMPLATES = ["prompt", "system", "query", "arguments", "template", "input", "inputs"];
const TAG = /\{\{.*?\}\}|\{%.*?%\}/gs;
// Quoted texts are matched so that the names in them are not.
const NAME = /"[^"\n]*"|'[^'\n]*'|(?<=history\.|^|[^\w.])\w+/g;

export function renamed(document: FlowDocument, old: string, id: string): FlowDocument {
  const name = (found: string) => (found === old ? id : found);
  const expression = (text: string) => text.replace(NAME, name);
  const template = (text: string) => text.replace(TAG, expression);

  function node(before: FlowNode) {
    const after: FlowNode = { ...before, id: name(before.id) };
    for (const field of EXPRESSIONS) after[field] &&= inTexts(before[field], expression);
    for (const field of TEMPLATES) after[field] &&= inTexts(before[field], template);
    return after;
  }
  return {
    ...document,
    nodes: document.nodes.map(node),
    edges: document.edges?.map(({ from, to, loop }) => ({
      from: name(from),
      to: name(to),
      loop: loop && { ...loop, while: loop.while && expression(loop.while) },
    })),
    output: document.output && template(document.output),
    partial_output: document.partial_output && template(document.partial_output),
  };
}

function inTexts(value: unknown, change: (text: string) => string): unknown {
  return JSON.parse(JSON.stringify(value), (_, part: unknown) =>
    typeof part === "string" ? change(part) : part,
  );
}
