"""A model of locum.toml, with the models that stand in when it fails."""

import logging
import time

from msgspec import structs

from locum.domain.errors import RunFailed
from locum.models import failures
from locum.models.chat import ChatRequest, PromptTooLong, Reply, TextSink, text_length
from locum.models.sources import Served
from locum.models.tokens import BYTES_A_TOKEN

log = logging.getLogger("locum")

_REST_SECONDS = 30


class Chain:
    """A `ChatModel` for one model call. It shows the facts of whichever model has the turn."""

    def __init__(self, members: list[Served], project: int) -> None:
        now = time.monotonic()
        self._waiting = sorted(members, key=lambda member: member.resting_until.get(project, 0) > now)

    async def advance(self) -> None:
        self._current = self._waiting.pop(0)
        await self._current.study()
        model = self._current.model
        self.name, self.window, self.abilities = model.name, model.window, model.abilities

    async def complete(self, request: ChatRequest, project: int, on_text: TextSink) -> Reply:
        has_spoken = False

        async def relay(pieces: list[str]) -> None:
            nonlocal has_spoken
            has_spoken = True
            await on_text(pieces)

        while True:
            try:
                return await self._current.model.complete(request, project, relay)
            except RunFailed as failure:
                if failure.code == "invalid_prompt":
                    raise
                reason = failures.reworded(str(failure), self._current.source.name)
                if isinstance(failure, failures.Transient | failures.Silent):
                    self._current.resting_until[project] = time.monotonic() + _REST_SECONDS
                if has_spoken or not self._waiting:
                    raise RunFailed(reason, failure.code) from None
                log.warning("%s stands in for %s. %s", self._waiting[0].model.name, self.name, reason)
            request = await self._hand_on(request)

    async def _hand_on(self, request: ChatRequest) -> ChatRequest:
        fitted_to = self.window.size
        await self.advance()
        if self.window.is_enforced or self.window.size >= fitted_to:
            return request
        # The prompt was made for a larger window, and this back end would cut it without a word.
        room = self.window.size - text_length(request.messages) // BYTES_A_TOKEN
        if room < self.window.size // 16:
            raise PromptTooLong(f"The window of {self.name} is {self.window.size} tokens.", self.window.size)
        return structs.replace(request, max_tokens=min(request.max_tokens or room, room))
