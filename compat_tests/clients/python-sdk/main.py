"""One function call through the Python SDK, which checks every response against its types."""

import asyncio
import json
import sys

import openai

task = json.load(sys.stdin)
calls = []
OPTIONS = {"max_retries": 0, "_strict_response_validation": True}
if task["azure"]:
    OPTIONS |= {"azure_endpoint": task["azure"], "api_version": "2024-05-01-preview"}
ASSISTANT = {
    "model": task["model"],
    "instructions": task["instructions"],
    "tools": [{"type": "function", "function": task["function"]}],
}
QUESTION = {"role": "user", "content": task["question"]}
FORCED = {"type": "function", "function": {"name": task["function"]["name"]}}


def outputs_for(run):
    assert run.status == "requires_action", run
    wanted = run.required_action.submit_tool_outputs.tool_calls
    calls.extend(json.loads(call.function.arguments) for call in wanted)
    outputs = [{"tool_call_id": call.id, "output": task["output"]} for call in wanted]
    return {"thread_id": run.thread_id, "run_id": run.id, "tool_outputs": outputs}


def connect():
    return (openai.AzureOpenAI if task["azure"] else openai.OpenAI)(**OPTIONS).beta


def polled():
    beta = connect()
    assistant, thread = beta.assistants.create(**ASSISTANT), beta.threads.create()
    beta.threads.messages.create(thread.id, **QUESTION)
    run = beta.threads.runs.create_and_poll(
        thread_id=thread.id, assistant_id=assistant.id, tool_choice=FORCED
    )
    run = beta.threads.runs.submit_tool_outputs_and_poll(**outputs_for(run))
    list(beta.threads.runs.steps.list(run.id, thread_id=thread.id, limit=1))
    newest, *_ = beta.threads.messages.list(thread.id, limit=1)
    return thread.id, newest.content[0].text.value


def streamed():
    beta = connect()
    assistant = beta.assistants.create(**ASSISTANT)
    with beta.threads.create_and_run_stream(
        assistant_id=assistant.id, thread={"messages": [QUESTION]}, tool_choice=FORCED
    ) as stream:
        run = stream.get_final_run()
        accumulated = stream.get_final_run_steps()[-1].step_details.tool_calls
    with beta.threads.runs.submit_tool_outputs_stream(**outputs_for(run)) as stream:
        answer = "".join(stream.text_deltas)
        assert stream.get_final_messages()[-1].content[0].text.value == answer
    assert [json.loads(call.function.arguments) for call in accumulated] == calls
    return run.thread_id, answer


async def streamed_async():
    async with (openai.AsyncAzureOpenAI if task["azure"] else openai.AsyncOpenAI)(**OPTIONS) as client:
        assistant = await client.beta.assistants.create(**ASSISTANT)
        thread = await client.beta.threads.create(messages=[QUESTION])
        runs = client.beta.threads.runs
        async with runs.stream(thread_id=thread.id, assistant_id=assistant.id, tool_choice=FORCED) as stream:
            run = await stream.get_final_run()
        async with runs.submit_tool_outputs_stream(**outputs_for(run)) as stream:
            return thread.id, "".join([text async for text in stream.text_deltas])


WAYS = {"polled": polled, "streamed": streamed, "streamed-async": lambda: asyncio.run(streamed_async())}
thread_id, answer = WAYS[task["way"]]()
json.dump({"thread_id": thread_id, "calls": calls, "answer": answer}, sys.stdout)
