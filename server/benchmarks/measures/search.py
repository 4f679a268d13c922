"""How well and how fast vector stores are searched."""

import json
import math
import os
import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np

from benchmarks.bench import Bench, medians
from benchmarks.client import Json
from benchmarks.corpus import CHUNKING, GROUPS, PASSAGES_A_FILE, Corpus
from benchmarks.processes import BenchmarkError
from benchmarks.report import Row
from benchmarks.servers.base import RESULTS, ToolServer
from benchmarks.servers.locum import Locum
from benchmarks.stores import Store, text_of

_XQUAD_TARGETS = {"en": 0.96, "de": 0.93, "zh": 0.93}
_VECTORS_ONLY = {"hybrid_search": {"embedding_weight": 1, "text_weight": 0}}
# Locum stores vectors as 16-bit floats, so cosines this close are ties.
_TIE = 2e-4


async def quality(bench: Bench) -> AsyncIterator[Row | str]:
    """Each of XQuAD's paragraphs is a file, and each question has one right paragraph. Default settings."""
    if not (data := os.environ.get("LOCUM_REFERENCE_DATA")):
        yield "nDCG@10 is skipped: set LOCUM_REFERENCE_DATA to a folder with xquad/xquad.{en,de,zh}.json."
        return
    async with bench.fresh(Locum, own_embedder=True) as locum:
        for language, target in _XQUAD_TARGETS.items():
            paragraphs = _paragraphs(Path(data, f"xquad/xquad.{language}.json"))
            store = await Store.load(locum, ((paragraph["context"], {}) for paragraph in paragraphs))
            gains = [
                await _gain(store, asked["question"], f"{number}.txt")
                for number, paragraph in enumerate(paragraphs)
                for asked in paragraph["qas"]
            ]
            yield Row(f"nDCG@10 on XQuAD, {language}", mean(gains), (">=", target))


async def speed(bench: Bench) -> AsyncIterator[Row]:
    """The same files, chunk size and scripted embedder. Indexing is timed once, after a small warm-up."""
    corpus = Corpus(bench.language, bench.sizes.chunks, seed=1)
    stores, embedded = {}, {}
    async with bench.side_by_side(ToolServer) as servers:
        for server in servers:
            await _load(server, Corpus(bench.language, 4 * PASSAGES_A_FILE, seed=0))
            before = (await bench.model.get("/status"))["embedded"]
            stores[server.name] = await _load(server, corpus)
            embedded[server.name] = (await bench.model.get("/status"))["embedded"] - before
        found = await bench.rounds({name: partial(_timed, bench, stores[name], corpus) for name in stores})
    seconds = {name: store.indexing_seconds for name, store in stores.items()}
    yield Row(f"Uploading and indexing {len(corpus.passages):,} chunks, s", seconds, ("<=", 0.2), "lowest")
    yield Row("  texts embedded", embedded)
    yield Row("Hybrid search, p50, ms", medians(found, lambda each: each[0]), ("<=", 0.25), "lowest")
    yield Row("  share that finds the query's source", medians(found, lambda each: each[1]))


async def scale(bench: Bench) -> AsyncIterator[Row]:
    """A large, a small and a tiny store in one database. The exact search is done here, with numpy."""
    counts = (bench.sizes.many_chunks, bench.sizes.chunks, PASSAGES_A_FILE)
    corpora = [Corpus(bench.language, count, seed) for seed, count in enumerate(counts)]
    async with bench.fresh(Locum) as locum:
        large, small, tiny = [(await _load(locum, corpus), corpus) for corpus in corpora]
        found = await bench.rounds(
            {"large": partial(_timed, bench, *large), "small": partial(_timed, bench, *small)}
        )
        p50 = medians(found, lambda each: each[0])
        yield Row(f"Uploading and indexing {counts[0]:,} chunks, s", large[0].indexing_seconds)
        yield Row("  hybrid search, p50, ms", p50["large"])
        yield Row(f"  times that at {counts[1]:,} chunks", p50["large"] / p50["small"], ("<=", 3))
        for case, group in (("", None), (f", filtered to 1 file in {GROUPS}", 0)):
            recall, _ = await _against_exact(bench, *large, group)
            yield Row(f"  recall@10 against exact search{case}", recall, (">=", 0.95))
        _, identical = await _against_exact(bench, *tiny, None)
        yield Row(
            f"Searches of {counts[2]} chunks beside it that equal a full scan, share", identical, (">=", 1)
        )


async def _load(server: ToolServer, corpus: Corpus) -> Store:
    return await Store.load(server, corpus.files(), chunking_strategy=CHUNKING)


def _paragraphs(file: Path) -> list[Json]:
    return [
        paragraph for article in json.loads(file.read_bytes())["data"] for paragraph in article["paragraphs"]
    ]


async def _gain(store: Store, question: str, right_file: str) -> float:
    files = [hit["filename"] for hit in await store.search(question)]
    return 1 / math.log2(files.index(right_file) + 2) if right_file in files else 0


async def _timed(bench: Bench, store: Store, corpus: Corpus) -> tuple[float, float]:
    """The median in ms, and the share of searches that return the words that they were made from."""
    times, successes = [], []
    for query in corpus.queries(bench.sizes.samples):
        began = time.perf_counter()
        hits = await store.search(query)
        times.append(1000 * (time.perf_counter() - began))
        if len(hits) != RESULTS:
            raise BenchmarkError(f"{store.server.name} returned {len(hits)} results for {query!r}.")
        successes.append(any(query in text_of(hit) for hit in hits))
    return median(times), mean(successes)


async def _against_exact(
    bench: Bench, store: Store, corpus: Corpus, group: int | None
) -> tuple[float, float]:
    """Recall by vectors alone, and the share of searches whose results are the same and in the same order."""
    passages = corpus.passages
    options: Json = {"ranking_options": _VECTORS_ONLY}
    if group is not None:
        passages = [passages[place] for place in np.flatnonzero(corpus.groups == group)]
        options["filters"] = {"type": "eq", "key": "group", "value": group}
    places = {passage: place for place, passage in enumerate(passages)}
    vectors = np.stack([bench.language.embed(passage) for passage in passages])
    recalls, identical = [], []
    for query in corpus.queries(bench.sizes.samples * bench.sizes.rounds):
        cosines = vectors @ bench.language.embed(query)
        best = np.argsort(-cosines)[:RESULTS]
        hits = [places.get(text_of(hit), -1) for hit in await store.search(query, **options)]
        if -1 in hits:
            raise BenchmarkError(f"A result for {query!r} is none of the passages searched.")
        recalls.append(len(set(hits) & set(best.tolist())) / RESULTS)
        identical.append(len(set(hits)) == RESULTS and np.allclose(cosines[hits], cosines[best], 0, _TIE))
    return mean(recalls), mean(map(float, identical))
