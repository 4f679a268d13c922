"""Has the model speak to the client: its text streams out, with citations where it has passages."""

from locum.agents import transcript
from locum.agents.consult import Brief, CapReached, consult
from locum.agents.context import Output, RunContext
from locum.agents.rounds import passages_of
from locum.domain.errors import RunFailed
from locum.models.chat import Reply
from locum.tools.citations import Citer
from locum.tools.file_search import Passage


async def answer(context: RunContext, brief: Brief) -> Reply:
    """Returns a reply that has text or calls, or that abstains. Any other ends the run."""
    output = context.output
    await output.save()
    has_searched = brief.passages is not None or any(c.is_search for r in brief.rounds for c in r.calls)
    if has_searched and context.claim.run.answers_in_prose:
        passages = [*passages_of(brief.rounds), *(brief.passages or ())]
        citer = Citer(passages, await transcript.question(context))

        async def write_cited(pieces: list[str]) -> None:
            await _emit(output, [item for piece in pieces for item in citer.feed(piece)])

        reply = await consult(context, brief, write_cited)
        await _emit(output, citer.finish())
    else:
        reply = await consult(context, brief, output.write)

    if reply.finish != "abstained":
        _end_message(output, reply)
    return reply


def _end_message(output: Output, reply: Reply) -> None:
    is_filtered = reply.finish == "content_filter"
    if reply.finish == "length":
        output.end_message("max_tokens")
        raise CapReached("max_completion_tokens")
    if output.is_speaking or reply.calls:
        output.end_message("content_filter" if is_filtered else None)
    elif is_filtered:
        raise RunFailed("The model back end's content filter withheld the answer.", "invalid_prompt")
    else:
        raise RunFailed("The model gave an empty answer. Create the run again, or try another model.")


async def _emit(output: Output, items: list[str | Passage]) -> None:
    for item in items:
        if isinstance(item, str):
            await output.write([item])
        else:
            output.cite(item.marker, item.hit.file_id)
