"""Has the model speak to the client: its text streams out, with any citations and links."""

from collections.abc import Mapping, Sequence

from locum.agents import transcript
from locum.agents.consult import Brief, CapReached, consult
from locum.agents.context import Output, RunContext
from locum.agents.rounds import passages_of
from locum.domain.errors import RunFailed
from locum.models.chat import Reply
from locum.tools.citations import Citer
from locum.tools.file_search import Passage
from locum.tools.links import Link, Linker

_MOST_HANDED_OVER = 50


async def answer(context: RunContext, brief: Brief, sandbox_files: Mapping[str, str] | None = None) -> Reply:
    """Returns a reply that has text or calls, or that abstains. Any other ends the run."""
    output, in_prose = context.output, context.claim.run.answers_in_prose
    await output.save()
    calls = [call for round_ in brief.rounds for call in round_.calls]
    citer = None
    if in_prose and (brief.passages is not None or any(call.is_search for call in calls)):
        passages = [*passages_of(brief.rounds), *(brief.passages or ())]
        citer = Citer(passages, await transcript.question(context))
    voice = _Voice(output, citer, Linker(sandbox_files) if sandbox_files else None)

    reply = await consult(context, brief, voice.write if citer or sandbox_files else output.write)
    await voice.finish()
    if not reply.calls:
        made = {file_id for call in calls for file_id in call.files.values()}
        images = [image for call in calls for image in call.images]
        # An unpacked archive would bury the answer, and is mostly in folders.
        outermost_first = sorted((sandbox_files or {}).items(), key=lambda file: file[0].count("/"))
        files = [file_id for _, file_id in outermost_first if file_id in made][:_MOST_HANDED_OVER]
        await voice.hand_over(images, files, with_links=in_prose)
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


class _Voice:
    """Text passes the citer, then the linker."""

    def __init__(self, output: Output, citer: Citer | None, linker: Linker | None) -> None:
        self._output = output
        self._citer = citer
        self._linker = linker

    async def write(self, pieces: list[str]) -> None:
        for piece in pieces:
            await self._link(self._citer.feed(piece) if self._citer else [piece])

    async def finish(self) -> None:
        await self._link(self._citer.finish() if self._citer else [])
        await self._emit(self._linker.finish() if self._linker else [])

    async def hand_over(self, images: Sequence[str], files: Sequence[str], *, with_links: bool) -> None:
        """Whatever the run's code made reaches the user, also if the model does not mention it."""
        if self._linker and with_links:
            await self._emit(self._linker.missing(set(files)))
        if images or files:
            await self._begin()
            self._output.attach(images, files)

    async def _link(self, items: Sequence[str | Passage]) -> None:
        for item in items:
            if isinstance(item, str):
                await self._emit(self._linker.feed(item) if self._linker else [item])
            else:
                await self._emit(self._linker.finish() if self._linker else [])
                self._output.cite(item.marker, item.hit.file_id)

    async def _emit(self, items: Sequence[str | Link]) -> None:
        for item in items:
            if isinstance(item, str):
                await self._output.write([item])
            else:
                await self._begin()
                self._output.link(item.text, item.file_id)

    async def _begin(self) -> None:
        if not self._output.is_speaking:
            await self._output.write([""])
