"""A round's searches, as a step of the run."""

import asyncio
from collections.abc import Sequence

from locum.agents.consult import is_small, passage_tokens
from locum.agents.context import RunContext
from locum.agents.rounds import Call, Round, passages_of
from locum.tools.file_search import FileSearch, Passage, clearly_best


async def file_search_of(context: RunContext) -> FileSearch:
    known, facilities = context.known, context.facilities
    known.file_search = known.file_search or await FileSearch.open(
        facilities.db, facilities.library, context.claim
    )
    return known.file_search


async def search(
    context: RunContext, earlier: Sequence[Round], queries: Sequence[tuple[Call, list[str]]]
) -> None:
    """Fills in each call's passages, numbered on from those of the `earlier` rounds."""
    tool = await file_search_of(context)
    model = await context.facilities.models.resolve(context.claim.run.model, context.claim.project)
    tokens = passage_tokens(context.claim, model.window.size) // len(queries)
    found = await asyncio.gather(*(tool.find(wordings, tokens) for _, wordings in queries))
    if is_small(model):
        found = [clearly_best(hits) for hits in found]

    number = len(passages_of(earlier)) + 1
    first_search = sum(call.is_search for round_ in earlier for call in round_.calls) + 1
    for ordinal, ((call, _), hits) in enumerate(zip(queries, found, strict=True), first_search):
        call.passages = [Passage(number + rank, ordinal, rank, hit) for rank, hit in enumerate(hits)]
        call.output = ""
        number += len(hits)
    context.output.report_searches([tool.call(call.id, call.passages) for call, _ in queries])
