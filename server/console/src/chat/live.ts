/** What a run's event stream has told so far. */

import type { Annotation, Message, Part, Run, Step, ToolCall } from "../api/types";

type PartDelta = { index: number } & (
  | { type: "text"; text: { value?: string; annotations?: Annotation[] } }
  | { type: "image_file"; image_file: { file_id: string } }
);

interface CallDelta {
  type: ToolCall["type"];
  code_interpreter?: { input?: string };
}

export interface RunEvent {
  event: string;
  data:
    | (Run & { object: "thread.run" })
    | (Message & { object: "thread.message" })
    | (Step & { object: "thread.run.step" })
    | { object: "thread.message.delta"; id: string; delta: { content: PartDelta[] } }
    | { object: "thread.run.step.delta"; delta: { step_details: { tool_calls: CallDelta[] } } }
    | { object?: undefined; error: { message: string } };
}

export interface Live {
  run?: Run;
  messages: Message[];
  /** The tool that is at work, with its code if it runs some. */
  tool?: { type: ToolCall["type"]; code: string };
}

export function advanced(live: Live, { data }: RunEvent): Live {
  switch (data.object) {
    case "thread.run":
      return { ...live, run: data };
    case "thread.message":
      return { ...live, messages: [...live.messages.filter(({ id }) => id !== data.id), data] };
    case "thread.message.delta": {
      const grown = (message: Message) => ({
        ...message,
        content: data.delta.content.reduce(withDelta, message.content),
      });
      return {
        ...live,
        messages: live.messages.map((message) => (message.id === data.id ? grown(message) : message)),
      };
    }
    case "thread.run.step":
      return { ...live, tool: undefined };
    case "thread.run.step.delta":
      return { ...live, tool: data.delta.step_details.tool_calls.reduce(withCall, live.tool) };
    case undefined:
      throw new Error(data.error.message);
    default:
      return live;
  }
}

function withCall(tool: Live["tool"], call: CallDelta): Live["tool"] {
  return { type: call.type, code: (tool?.code ?? "") + (call.code_interpreter?.input ?? "") };
}

function withDelta(parts: Part[], delta: PartDelta): Part[] {
  if (delta.type !== "text") return parts.toSpliced(delta.index, 1, delta);
  const known = parts[delta.index];
  const { value, annotations } = known?.type === "text" ? known.text : { value: "", annotations: [] };
  const text = {
    value: value + (delta.text.value ?? ""),
    annotations: delta.text.annotations ? [...annotations, ...delta.text.annotations] : annotations,
  };
  return parts.toSpliced(delta.index, 1, { type: "text", text });
}
