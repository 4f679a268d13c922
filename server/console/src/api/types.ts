/** The parts of the API's objects that the console reads. */

export interface List<T> {
  data: T[];
  last_id: string | null;
  has_more: boolean;
}

export type Metadata = Record<string, string>;

export interface Usage {
  prompt_tokens: number;
  completion_tokens: number;
  total_tokens: number;
}

export interface Model {
  id: string;
}

export interface FunctionDefinition {
  name: string;
  description?: string | null;
  parameters?: object;
}

export type Tool =
  { type: "function"; function: FunctionDefinition } | { type: "file_search" } | { type: "code_interpreter" };

export interface ToolResources {
  code_interpreter?: { file_ids: string[] };
  file_search?: { vector_store_ids: string[] };
}

export type Architecture = "assistant" | "rag" | "chatbot" | "flow";

export interface ServerTool {
  type: "web_search" | "web_fetch" | "wikipedia" | "arxiv" | "pubmed" | "openapi" | "mcp";
  require_approval?: boolean | string[];
  url?: string;
  name?: string;
  spec?: object | string;
  server_url?: string;
  operations?: string[];
  headers?: Record<string, string>;
  query?: Record<string, string>;
  allowed_domains?: string[];
  language?: string;
  max_results?: number;
}

export interface Extension {
  architecture?: Architecture;
  flow_id?: string;
  inputs?: Record<string, unknown>;
  tools?: ServerTool[];
}

export interface AssistantSettings {
  name: string | null;
  model: string;
  instructions: string | null;
  tools: Tool[];
  tool_resources: ToolResources;
  temperature: number;
  response_format: "auto" | { type: string };
  locum?: Extension;
}

export interface Assistant extends AssistantSettings {
  id: string;
  created_at: number;
}

export interface Thread {
  id: string;
  created_at: number;
  metadata: Metadata;
  tool_resources: ToolResources;
}

export type Annotation =
  | { type: "file_citation"; text: string; file_citation: { file_id: string } }
  | { type: "file_path"; text: string; file_path: { file_id: string } };

export interface Text {
  value: string;
  annotations: Annotation[];
}

export type Part =
  | { type: "text"; text: Text }
  | { type: "image_file"; image_file: { file_id: string } }
  | { type: "image_url"; image_url: { url: string } };

export interface Attachment {
  file_id: string;
  tools: { type: "file_search" | "code_interpreter" }[];
}

export interface Message {
  id: string;
  created_at: number;
  thread_id: string;
  run_id: string | null;
  assistant_id: string | null;
  role: "user" | "assistant";
  status: "in_progress" | "incomplete" | "completed";
  incomplete_details: { reason: string } | null;
  content: Part[];
  attachments: Attachment[];
  metadata: Metadata;
}

export interface Failure {
  code: string;
  message: string;
}

export interface FunctionCall {
  type: "function";
  id: string;
  function: { name: string; arguments: string; output?: string | null };
}

export interface Passage {
  file_id: string;
  file_name: string;
  score: number;
  content?: { text: string }[];
}

export type CodeOutput = { type: "logs"; logs: string } | { type: "image"; image: { file_id: string } };

export type ToolCall =
  | FunctionCall
  | { type: "file_search"; id: string; file_search: { results?: Passage[] } }
  | { type: "code_interpreter"; id: string; code_interpreter: { input: string; outputs: CodeOutput[] } };

export interface Run extends Omit<AssistantSettings, "name"> {
  id: string;
  thread_id: string;
  assistant_id: string;
  status:
    | "queued"
    | "in_progress"
    | "requires_action"
    | "cancelling"
    | "cancelled"
    | "failed"
    | "completed"
    | "incomplete"
    | "expired";
  created_at: number;
  completed_at: number | null;
  failed_at: number | null;
  cancelled_at: number | null;
  required_action: { submit_tool_outputs: { tool_calls: FunctionCall[] } } | null;
  last_error: Failure | null;
  incomplete_details: { reason: string } | null;
  usage: Usage | null;
  metadata: Metadata;
}

export const isActive = (run: Run) =>
  ["queued", "in_progress", "requires_action", "cancelling"].includes(run.status);

export interface Step {
  id: string;
  status: string;
  created_at: number;
  completed_at: number | null;
  failed_at: number | null;
  cancelled_at: number | null;
  last_error: Failure | null;
  usage: Usage | null;
  step_details:
    | { type: "message_creation"; message_creation: { message_id: string } }
    | { type: "tool_calls"; tool_calls: ToolCall[] };
}

export interface TraceEntry {
  id: string;
  parent_id: string | null;
  type: string;
  name: string;
  iteration: number[];
  index: number | null;
  status: "running" | "completed" | "failed" | "skipped" | "denied" | "unknown" | "cancelled";
  input: unknown;
  output: unknown;
  error: string | null;
  usage: Usage | null;
  started_at: number;
  ended_at: number | null;
  origin: "edited" | "reused" | null;
  revision: number;
}

export interface StoredFile {
  id: string;
  filename: string;
  bytes: number;
}

export interface VectorStore {
  id: string;
  name: string;
  created_at: number;
  status: "in_progress" | "completed" | "expired";
  usage_bytes: number;
  file_counts: Record<"in_progress" | "completed" | "failed" | "cancelled" | "total", number>;
}

export interface StoreFile {
  id: string;
  created_at: number;
  status: "in_progress" | "completed" | "failed" | "cancelled";
  last_error: Failure | null;
}
