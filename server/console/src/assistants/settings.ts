import type { Architecture, Assistant, AssistantSettings, Tool } from "../api/types";
import type { Option } from "../ui/fields";

export interface Editing {
  settings: AssistantSettings;
  /** Takes a function, since an upload may end long after the render that began it. */
  change: (changes: (now: AssistantSettings) => Partial<AssistantSettings>) => void;
}

export const ARCHITECTURES: Option<Architecture>[] = [
  { id: "assistant", label: "Assistant", help: "The model calls tools until it can answer." },
  { id: "rag", label: "RAG", help: "Searches the files once, then answers with citations." },
  { id: "chatbot", label: "Chatbot", help: "Instructions and the conversation, with no tools." },
  { id: "flow", label: "Flow", help: "Follows a graph of steps that you design." },
];

export const assistantName = ({ name }: AssistantSettings) => name || "Untitled assistant";
export const architectureOf = ({ locum }: AssistantSettings) => locum?.architecture ?? "assistant";
export const hasTool = ({ tools }: AssistantSettings, type: Tool["type"]) =>
  tools.some((tool) => tool.type === type);

/** Whether it reads a vector store. */
export function searches(settings: AssistantSettings) {
  const architecture = architectureOf(settings);
  return architecture === "assistant" ? hasTool(settings, "file_search") : architecture !== "chatbot";
}

export const runsCode = (settings: AssistantSettings) =>
  architectureOf(settings) === "assistant" && hasTool(settings, "code_interpreter");

export function settingsOf(assistant: Assistant): AssistantSettings {
  const { name, model, instructions, tools, tool_resources, temperature, response_format, locum } = assistant;
  return { name, model, instructions, tools, tool_resources, temperature, response_format, locum };
}

/** As a run's overrides, so that the playground tries changes without saving them. */
export function overrides(settings: AssistantSettings) {
  return { ...settings, name: undefined, instructions: settings.instructions ?? "" };
}
