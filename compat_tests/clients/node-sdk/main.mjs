// One function call through the Node SDK whose entry point is the first argument.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";

const { OpenAI, AzureOpenAI } = await import(process.argv[2]);
const { VERSION } = await import(join(dirname(process.argv[2]), "version.mjs"));

const task = await json(process.stdin);
const calls = [];
const { beta } = task.azure
  ? new AzureOpenAI({ baseURL: `${task.azure}/openai`, apiVersion: "2024-05-01-preview", maxRetries: 0 })
  : new OpenAI({ maxRetries: 0 });

const assistant = await beta.assistants.create({
  model: task.model,
  instructions: task.instructions,
  tools: [{ type: "function", function: task.function }],
});
const thread = await beta.threads.create({ messages: [{ role: "user", content: task.question }] });
const start = {
  assistant_id: assistant.id,
  tool_choice: { type: "function", function: { name: task.function.name } },
};

function outputsFor(run) {
  assert.equal(run.status, "requires_action");
  const wanted = run.required_action.submit_tool_outputs.tool_calls;
  calls.push(...wanted.map((call) => JSON.parse(call.function.arguments)));
  const tool_outputs = wanted.map((call) => ({ tool_call_id: call.id, output: task.output }));
  return VERSION.startsWith("4.")
    ? [thread.id, run.id, { tool_outputs }]
    : [run.id, { thread_id: thread.id, tool_outputs }];
}

async function polled() {
  const run = await beta.threads.runs.createAndPoll(thread.id, start);
  await beta.threads.runs.submitToolOutputsAndPoll(...outputsFor(run));
  const messages = [];
  for await (const message of beta.threads.messages.list(thread.id, { limit: 1 })) messages.push(message);
  assert.equal(messages.at(-1).role, "user");
  return messages[0].content[0].text.value;
}

async function streamed() {
  const accumulated = [];
  const run = await beta.threads.runs
    .stream(thread.id, start)
    .on("toolCallDone", (call) => accumulated.push(JSON.parse(call.function.arguments)))
    .finalRun();
  let answer = "";
  const messages = await beta.threads.runs
    .submitToolOutputsStream(...outputsFor(run))
    .on("textDelta", (delta) => (answer += delta.value))
    .finalMessages();
  assert.deepEqual(accumulated, calls);
  assert.equal(messages.at(-1).content[0].text.value, answer);
  return answer;
}

const answer = await { polled, streamed }[task.way]();
console.log(JSON.stringify({ thread_id: thread.id, calls, answer }));
