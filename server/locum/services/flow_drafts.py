"""Has a model write or change a flow. Nothing is offered until it is valid."""

from typing import Any

import msgspec

from locum.agents.flows import drafting
from locum.domain.errors import BadGateway, RequestError, RunFailed
from locum.domain.flows import Draft, InvalidFlow, NewDraft
from locum.models.catalog import Catalog
from locum.models.chat import ChatMessage, ChatModel, ChatRequest
from locum.models.tokens import BYTES_A_TOKEN
from locum.services.flows import Flows, parsed
from locum.store import usage
from locum.store.database import Database
from locum.telemetry.watches import CallWatch

_ATTEMPTS = 3
_MOST_TOKENS = 8192


class Drafts:
    def __init__(self, db: Database, models: Catalog, flows: Flows) -> None:
        self._db = db
        self._models = models
        self._flows = flows

    async def draft(self, project: int, wish: NewDraft) -> Draft:
        try:
            name = wish.model or await self._models.default_name(project)
            await self._models.check(name, project)
            return await self._persist(project, await self._models.resolve(name, project), wish)
        except RunFailed as failure:
            raise BadGateway(str(failure).replace("Create the run again", "Ask again")) from None

    async def _persist(self, project: int, model: ChatModel, wish: NewDraft) -> Draft:
        old = wish.document or {}
        flow_id = old["id"] if isinstance(old.get("id"), str) else None
        opening = messages = drafting.request_for(wish.description, wish.document, self._flows.most_passes)
        for _ in range(_ATTEMPTS):
            text = await self._ask(project, model, messages)
            fields: dict[str, Any] = msgspec.json.decode(text)
            report = await self._flows.report(project, fields, flow_id)
            if report.valid:
                return Draft(parsed(fields), report)
            refusal = str(InvalidFlow(report.problems))
            messages = opening + drafting.correction(text, refusal)
        raise _no_draft(f"{model.name} wrote no valid flow in {_ATTEMPTS} attempts. {refusal}")

    async def _ask(self, project: int, model: ChatModel, messages: list[ChatMessage]) -> str:
        async def unheard(pieces: list[str]) -> None:
            pass

        room = model.window.size - len(msgspec.json.encode(messages)) // BYTES_A_TOKEN
        if room < model.window.size // 4:
            raise _no_draft(f"The flow and the description do not fit the context window of {model.name}.")
        request = ChatRequest(
            messages=messages,
            response_format=drafting.SHAPE,
            temperature=0.2,
            max_tokens=min(room, _MOST_TOKENS),
            is_watched=False,
        )
        with CallWatch(model):
            reply = await model.complete(request, project, unheard)
            if reply.usage:
                CallWatch.note_usage(reply.usage)
                await usage.record_chat_completion(self._db, project, model.name, reply.usage)
        if reply.finish != "stop":
            raise _no_draft(f"The reply of {model.name} was cut off.")
        return reply.text


def _no_draft(cause: str) -> RequestError:
    return RequestError(f"{cause} Describe it more simply, or try another model.", code="draft_failed")
