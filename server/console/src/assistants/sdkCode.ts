/** Writes the program that does what the playground shows. */

import { API_URL } from "../api/address";
import { PROJECT_HEADER } from "../api/client";
import { chosenProject } from "../api/session";
import type { AssistantSettings, Message, ServerTool } from "../api/types";
import { APPROVAL_PREFIX } from "../chat/ActionForm";
import { copyOf } from "../chat/copies";

/** Stands for an environment variable, so that no credential is written into the code. */
class Variable {
  constructor(readonly name: string) {}
}

function withVariables(tool: ServerTool, at: number) {
  const variables = (secrets: Record<string, string> | undefined) =>
    secrets &&
    Object.fromEntries(
      Object.keys(secrets).map((name) => [
        name,
        new Variable(`TOOL_${at + 1}_${name.toUpperCase().replace(/\W/g, "_")}`),
      ]),
    );
  return { ...tool, headers: variables(tool.headers), query: variables(tool.query) };
}

export function programOf(settings: AssistantSettings, shown: Message[]) {
  const { locum, tools, tool_resources: resources, temperature, response_format: format } = settings;
  const project = chosenProject.get();
  const asked = shown
    .slice(0, shown.findLastIndex(({ role }) => role === "user") + 1)
    .filter(({ content }) => content.length);
  return {
    headers: project ? { [PROJECT_HEADER]: project } : undefined,
    assistant: {
      name: settings.name ?? undefined,
      model: settings.model,
      instructions: settings.instructions ?? undefined,
      tools: tools.length ? tools : undefined,
      tool_resources: Object.keys(resources).length ? resources : undefined,
      temperature: temperature === 1 ? undefined : temperature,
      response_format: format === "auto" ? undefined : format,
    },
    locum: locum && { ...locum, tools: locum.tools?.map(withVariables) },
    messages: asked.length ? asked.map(copyOf) : [{ role: "user", content: "Hello" }],
    mayWait:
      tools.some(({ type }) => type === "function") || !!locum?.tools?.some((tool) => tool.require_approval),
  };
}

type Program = ReturnType<typeof programOf>;

interface Syntax {
  indent: string;
  constants: Record<string, string>;
  variable: (name: string) => string;
  key: (name: string) => string;
}

const PYTHON: Syntax = {
  indent: "    ",
  constants: { true: "True", false: "False", null: "None" },
  variable: (name) => `os.environ["${name}"]`,
  key: JSON.stringify,
};

const JAVASCRIPT: Syntax = {
  indent: "  ",
  constants: {},
  variable: (name) => `process.env.${name}`,
  key: (name) => (/^[a-z]\w*$/i.test(name) ? name : JSON.stringify(name)),
};

const given = (object: object) => Object.entries(object).filter(([, value]) => value !== undefined);

function enclosed([open, close]: string, items: string[], { indent }: Syntax) {
  const line = items.join(", ");
  const lines = items.map((item) => `\n${item},`.replaceAll("\n", `\n${indent}`)).join("");
  return [open, line.length < 64 && !line.includes("\n") ? line : `${lines}\n`, close].join("");
}

function literal(value: unknown, syntax: Syntax): string {
  if (value instanceof Variable) return syntax.variable(value.name);
  if (Array.isArray(value))
    return enclosed(
      "[]",
      value.map((item) => literal(item, syntax)),
      syntax,
    );
  if (value && typeof value === "object") {
    return enclosed(
      "{}",
      given(value).map(([name, inner]) => `${syntax.key(name)}: ${literal(inner, syntax)}`),
      syntax,
    );
  }
  const json = JSON.stringify(value);
  return syntax.constants[json] ?? json;
}

const KEY = new Variable("LOCUM_API_KEY");

export function python({ headers, assistant, locum, messages, mayWait }: Program) {
  const call = (options: object) =>
    enclosed(
      "()",
      given(options).map(([name, value]) => `${name}=${literal(value, PYTHON)}`),
      PYTHON,
    );
  const once = `with runs.stream(thread_id=thread.id, assistant_id=assistant.id) as stream:
    for text in stream.text_deltas:
        print(text, end="", flush=True)
`;
  const withCalls = `${once}
while action := stream.get_final_run().required_action:
    outputs = []
    for call in action.submit_tool_outputs.tool_calls:
        wanted = '"approve" or a refusal' if call.id.startswith("${APPROVAL_PREFIX}") else "output"
        output = input(f"{call.function.name}({call.function.arguments}) {wanted}: ")
        outputs.append({"tool_call_id": call.id, "output": output})
    with runs.submit_tool_outputs_stream(
        thread_id=thread.id, run_id=stream.get_final_run().id, tool_outputs=outputs
    ) as stream:
        for text in stream.text_deltas:
            print(text, end="", flush=True)
`;
  return `import os
from openai import OpenAI

client = OpenAI${call({ base_url: API_URL, api_key: KEY, default_headers: headers })}
assistant = client.beta.assistants.create${call({ ...assistant, extra_body: locum && { locum } })}
thread = client.beta.threads.create${call({ messages })}

runs = client.beta.threads.runs
${mayWait ? withCalls : once}`;
}

export function javascript({ headers, assistant, locum, messages, mayWait }: Program) {
  const call = (options: object) => `(${literal(options, JAVASCRIPT)})`;
  const once = `const { runs } = client.beta.threads;
const shown = (stream) => stream.on("textDelta", ({ value }) => process.stdout.write(value ?? "")).finalRun();
${mayWait ? "let run = " : ""}await shown(runs.stream(thread.id, { assistant_id: assistant.id }));
`;
  const withCalls = `${once}
while (run.required_action) {
  const terminal = createInterface(process.stdin, process.stdout);
  const outputs = [];
  for (const call of run.required_action.submit_tool_outputs.tool_calls) {
    const wanted = call.id.startsWith("${APPROVAL_PREFIX}") ? '"approve" or a refusal' : "output";
    const output = await terminal.question(\`\${call.function.name}(\${call.function.arguments}) \${wanted}: \`);
    outputs.push({ tool_call_id: call.id, output });
  }
  terminal.close();
  run = await shown(runs.submitToolOutputsStream(run.id, { thread_id: thread.id, tool_outputs: outputs }));
}
`;
  return `${mayWait ? 'import { createInterface } from "node:readline/promises";\n' : ""}import OpenAI from "openai";

const client = new OpenAI${call({ baseURL: API_URL, apiKey: KEY, defaultHeaders: headers })};
const assistant = await client.beta.assistants.create${call({ ...assistant, locum })};
const thread = await client.beta.threads.create${call({ messages })};

${mayWait ? withCalls : once}`;
}
