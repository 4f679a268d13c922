"""One function call through Semantic Kernel's assistant agent."""

import asyncio
import json
import sys

from openai import AsyncOpenAI
from semantic_kernel.agents import OpenAIAssistantAgent
from semantic_kernel.functions import kernel_function

task = json.load(sys.stdin)
calls = []


class Weather:
    @kernel_function(name=task["function"]["name"], description=task["function"]["description"])
    def look_up(self, city: str) -> str:
        calls.append({"city": city})
        return task["output"]


async def polled(agent):
    response = await agent.get_response(messages=task["question"])
    return response.thread.id, response.message.content


async def streamed(agent):
    pieces = [piece async for piece in agent.invoke_stream(messages=task["question"])]
    return pieces[-1].thread.id, "".join(piece.message.content for piece in pieces)


async def main():
    async with AsyncOpenAI(max_retries=0) as client:
        definition = await client.beta.assistants.create(
            model=task["model"], name="Forecaster", instructions=task["instructions"]
        )
        agent = OpenAIAssistantAgent(client=client, definition=definition, plugins=[Weather()])
        return await {"polled": polled, "streamed": streamed}[task["way"]](agent)


thread_id, answer = asyncio.run(main())
json.dump({"thread_id": thread_id, "calls": calls, "answer": answer}, sys.stdout)
