"""One function call through LangChain's OpenAIAssistantV2Runnable, which polls and cannot stream."""

import asyncio
import json
import sys

from langchain_classic.agents import AgentExecutor
from langchain_community.agents.openai_assistant import OpenAIAssistantV2Runnable
from langchain_core.tools import StructuredTool

task = json.load(sys.stdin)
calls = []


def look_up(city: str) -> str:
    calls.append({"city": city})
    return task["output"]


tools = [
    StructuredTool.from_function(look_up, None, task["function"]["name"], task["function"]["description"])
]
agent = OpenAIAssistantV2Runnable.create_assistant(
    "Forecaster", task["instructions"], tools, task["model"], as_agent=True, check_every_ms=50
)
executor = AgentExecutor(agent=agent, tools=tools)
question = {"content": task["question"]}
WAYS = {
    "polled": lambda: executor.invoke(question),
    "polled-async": lambda: asyncio.run(executor.ainvoke(question)),
}
result = WAYS[task["way"]]()
json.dump({"thread_id": result["thread_id"], "calls": calls, "answer": result["output"]}, sys.stdout)
