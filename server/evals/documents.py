"""Questions about documents, on the default set-up: the starter model and the local embedder.

Each of XQuAD's English paragraphs is a file. An answer is right if it contains XQuAD's own; its citations are
right if there is one and all of them open the question's paragraph.
"""

import argparse
import json
import os
import random
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from tests.support.server import running_server


class Question(NamedTuple):
    text: str
    answer: str
    file_name: str


class Result(NamedTuple):
    is_right: bool
    has_citation: bool
    cites_right: bool
    seconds: float


def _words(text: str) -> str:
    return " ".join(word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the"))


def _ask(client: Any, assistant_id: str, question: Question, *, verbose: bool) -> Result:
    started = time.monotonic()
    run = client.beta.threads.create_and_run_poll(
        assistant_id=assistant_id, thread={"messages": [{"role": "user", "content": question.text}]}
    )
    seconds = time.monotonic() - started
    said = client.beta.threads.messages.list(run.thread_id, run_id=run.id).data
    text = said[0].content[0].text if said else None
    cited = (
        {client.files.retrieve(a.file_citation.file_id).filename for a in text.annotations} if text else set()
    )
    answer = re.sub("【.*?】", " ", text.value) if text else ""
    if verbose:
        print(f"  {question}\n    {run.status} in {seconds:.0f} s: {text and text.value!r}", flush=True)
    is_right = f" {_words(question.answer)} " in f" {_words(answer)} "
    return Result(is_right, bool(cited), cited == {question.file_name}, seconds)


def main() -> None:
    parser = argparse.ArgumentParser("evals.documents", description=__doc__)
    parser.add_argument("--questions", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--architectures", nargs="+", default=["assistant", "rag"])
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    if not (data := os.environ.get("LOCUM_REFERENCE_DATA")):
        print("Skipped: set LOCUM_REFERENCE_DATA to a folder with xquad/xquad.en.json.", file=sys.stderr)
        return
    articles = json.loads(Path(data, "xquad/xquad.en.json").read_bytes())["data"]
    paragraphs = {f"{n}.txt": p for n, p in enumerate(p for a in articles for p in a["paragraphs"])}
    questions = random.Random(options.seed).sample(
        [
            Question(q["question"], q["answers"][0]["text"], name)
            for name, p in paragraphs.items()
            for q in p["qas"]
        ],
        options.questions,
    )

    warnings.simplefilter("ignore", DeprecationWarning)
    with tempfile.TemporaryDirectory() as folder, running_server(data_dir=folder) as server:
        client = server.client
        store = client.vector_stores.create()
        files = [(name, paragraph["context"].encode()) for name, paragraph in paragraphs.items()]
        client.vector_stores.file_batches.upload_and_poll(store.id, files=files)
        server.wait_for_output("starter model .* is ready", timeout=1800)
        for architecture in options.architectures:
            assistant = client.beta.assistants.create(
                model="gpt-4o",
                instructions="Answer questions about the user's documents.",
                tools=[{"type": "file_search"}],
                tool_resources={"file_search": {"vector_store_ids": [store.id]}},
                extra_body={"locum": {"architecture": architecture}},
            )
            results = [
                _ask(client, assistant.id, question, verbose=options.verbose) for question in questions
            ]
            right, cited, cited_right, seconds = zip(*results, strict=True)
            print(
                f"{architecture}: of {len(results)} answers, {sum(right)} right, {sum(cited)} cited, "
                f"{sum(cited_right)} with right citations; {mean(seconds):.1f} s an answer",
                flush=True,
            )


if __name__ == "__main__":
    main()
