"""The research flow against rag, on questions that take two or three hops, with the real 1.7B model."""

import asyncio
import re
import time
import warnings
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
from openai import AsyncOpenAI

from evals import servers
from evals.research_cases import DEVELOPMENT, FILES, HELD_OUT, Question

_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_SERVERS = {"ollama": servers.ollama, "llama-server": servers.llama_server}
_ARCHITECTURES = {
    "rag": {"architecture": "rag"},
    "research": {"architecture": "flow", "flow_id": "flow_research"},
}


class Result(NamedTuple):
    is_right: bool
    # Right, and with a citation of the file that has the last hop.
    is_cited: bool
    tokens: int
    seconds: float


@click.command()
@click.option("--server", "host", type=click.Choice(list(_SERVERS)), default="ollama")
@click.option("--development", "is_tuning", is_flag=True, help="Use the questions that are meant for tuning.")
def main(host: str, is_tuning: bool) -> None:
    """An answer is right if it contains the expected word."""
    warnings.simplefilter("ignore", DeprecationWarning)
    asyncio.run(_measure(host, DEVELOPMENT if is_tuning else HELD_OUT))


async def _measure(host: str, questions: list[Question]) -> None:
    with TemporaryDirectory() as scratch:
        async with (
            _SERVERS[host](_MODEL, Path(scratch)) as (model_url, name),
            servers.locum(model_url, name, Path(scratch)) as url,
            AsyncOpenAI(base_url=url, api_key=servers.KEY) as client,
        ):
            await compare(client, questions)


async def compare(client: AsyncOpenAI, questions: list[Question]) -> None:
    store = await client.vector_stores.create()
    files = [(f"{name}.txt", text.encode()) for name, text in FILES.items()]
    await client.vector_stores.file_batches.upload_and_poll(store.id, files=files)
    rows = [
        "| Architecture | Right | Right and cited | Tokens an answer | Seconds an answer |",
        "|---" * 5 + "|",
    ]
    for name, extension in _ARCHITECTURES.items():
        assistant = await client.beta.assistants.create(
            model="on",
            instructions="Answer questions about the user's documents.",
            temperature=0,
            tools=[{"type": "file_search"}],
            tool_resources={"file_search": {"vector_store_ids": [store.id]}},
            extra_body={"locum": extension},
        )
        print(f"\n{name}", flush=True)
        results = [await _ask(client, assistant.id, question) for question in questions]
        right, cited, tokens, seconds = zip(*results, strict=True)
        scores = " | ".join(f"{sum(each)}/{len(results)}" for each in (right, cited))
        rows.append(f"| {name} | {scores} | {mean(tokens):.0f} | {mean(seconds):.0f} |")
    print("", *rows, sep="\n")


async def _ask(client: AsyncOpenAI, assistant_id: str, question: Question) -> Result:
    began = time.monotonic()
    run = await client.beta.threads.create_and_run_poll(
        assistant_id=assistant_id, thread={"messages": [{"role": "user", "content": question.text}]}
    )
    seconds = time.monotonic() - began
    said = (await client.beta.threads.messages.list(run.thread_id, run_id=run.id)).data
    text = "".join(part.text.value for message in said for part in message.content if part.type == "text")
    is_right = question.answer.casefold() in re.sub("【.*?】", "", text).casefold()
    print(f"  {'right' if is_right else 'WRONG'}: {question.text} -> {run.last_error or text!r}", flush=True)
    is_cited = is_right and f"†{question.files[-1]}.txt】" in text
    return Result(is_right, is_cited, run.usage.total_tokens if run.usage else 0, seconds)


if __name__ == "__main__":
    main()
