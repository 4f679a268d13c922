/** A flow's document, as docs/flows.md describes it. */

import { path } from "../api/client";
import { count } from "../ui/format";

export const RESEARCH = "flow_research";
export const FLOWS = "/locum/flows";
export const flowRoute = (id: string) => FLOWS + path`/${id}`;

export type NodeType = "prompt" | "search" | "tool" | "code" | "template" | "flow";

export interface Point {
  x: number;
  y: number;
}

export interface FlowNode {
  id: string;
  type: NodeType;
  label?: string;
  position?: Point;
  each?: string;
  when?: string;
  shows?: "findings" | "decision";
  flow_id?: string;
  [setting: string]: unknown;
}

export interface FlowEdge {
  from: string;
  to: string;
  loop?: { max_iterations: number; while?: string };
}

export interface InputSchema {
  type?: string;
  items?: { type?: string };
  default?: unknown;
  description?: string;
}

export interface Budget {
  executions: number;
  tokens: number;
  seconds: number;
}

export interface FlowDocument {
  name?: string;
  description?: string;
  inputs?: Record<string, InputSchema>;
  nodes: FlowNode[];
  edges?: FlowEdge[];
  output?: string;
  partial_output?: string;
  budget?: Partial<Budget>;
}

export interface Flow extends FlowDocument {
  id: string;
  version: number;
  updated_at: number;
  max_model_calls: number;
}

export interface Problem {
  message: string;
  node: string | null;
  edge: number | null;
  field: string | null;
}

export interface Report {
  problems: Problem[];
  max_model_calls: number | null;
}

export const flowName = ({ name }: FlowDocument) => name || "Untitled flow";
export const nodeName = ({ id, label }: FlowNode) => label || id;
export const worstCase = (calls: number) =>
  calls ? `At most ${count(calls, "model call")}` : "No model calls";
export const nodeOf = ({ nodes }: FlowDocument, id: string | undefined) =>
  nodes.find((node) => node.id === id);

/** It has every field, set or not. */
export function documentOf(flow: FlowDocument): FlowDocument {
  const { name, description, inputs, nodes, edges, output, partial_output, budget } = flow;
  return { name, description, inputs, nodes, edges, output, partial_output, budget };
}

/** As the body of an update, in which only a null clears a field. */
export const withNulls = (fields: object) =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, (value as unknown) ?? null]));

/** Without positions, a flow is laid out automatically. */
export const unplaced = (document: FlowDocument): FlowDocument => ({
  ...document,
  nodes: document.nodes.map((node) => ({ ...node, position: undefined })),
});
