"""Advances one claimed run until it ends, waits for the client, or leaves this process."""

import asyncio
import copy
import logging
from typing import Any, Literal

import msgspec
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command
from msgspec.structs import replace

from locum.agents.architectures import graph_for
from locum.agents.consult import CapReached
from locum.agents.context import RunContext
from locum.agents.facilities import Facilities
from locum.agents.tracing import Trace
from locum.domain.errors import RunFailed, Superseded
from locum.domain.ids import now
from locum.domain.runs import (
    Claim,
    FunctionCall,
    LastError,
    RequestedCall,
    RequestedCalls,
    RequiredAction,
    RunIncomplete,
    RunStatus,
)
from locum.engine.events import Feed, Interrupted
from locum.engine.journal import Abandoned, Journal
from locum.store import flow_runs
from locum.telemetry.watches import RunWatch

log = logging.getLogger("locum")

MAX_CRASHES = 5
MAX_GRAPH_STEPS = 2000

# `cancel` also covers a run that was deleted or taken over: the attempt to end it tells which.
Stop = Literal["cancel", "hand_over"]

_HANDED_OVER = "This server is shutting down. Run {} goes on; retrieve it to follow it."
_LOST = "Run {} has left this server: it was deleted or taken over. Retrieve it to follow it."


class Execution:
    def __init__(self, facilities: Facilities, claim: Claim, feed: Feed | None, expiry: int) -> None:
        self.claim = claim
        self._facilities = facilities
        self._feed = feed
        self._expiry = expiry
        self._journal = Journal(facilities.db, claim, feed)
        self._trace = Trace(facilities.db, claim)
        self._stop: Stop | None = "cancel" if claim.run.status == "cancelling" else None
        self._graph_scope: asyncio.Timeout | None = None

    def stop(self, why: Stop) -> None:
        if self._stop is None:
            self._stop = why
            if self._graph_scope:
                self._graph_scope.reschedule(0)

    async def advance(self) -> None:
        farewell: str | None = _LOST
        try:
            with RunWatch(self.claim):
                try:
                    await self._work()
                except Superseded:
                    await self._abandon("cancelled")
            farewell = _HANDED_OVER if self.claim.run.status == "queued" else None
        except Superseded:
            pass
        except Exception:
            log.exception("Run %s could not be stored; its job will try it again", self.claim.run.id)
        finally:
            if self._feed:
                if farewell:
                    self._feed.publish(Interrupted(farewell.format(self.claim.run.id)))
                self._feed.close()

    async def _work(self) -> None:
        run = self.claim.run
        if self._stop:
            return await self._stop_early()
        if run.status == "requires_action" or ((run.expires_at or 0) < now() and not await self._is_paused()):
            return await self._abandon("expired")
        try:
            calls = await self._drive()
        except Superseded:
            raise
        except CapReached as reached:
            await self._end("incomplete", completed_at=now(), incomplete_details=RunIncomplete(reached.cap))
        except RunFailed as failure:
            await self._abandon("failed", LastError(failure.code, str(failure)))
        except Exception:
            if self._stop:
                return await self._stop_early()
            log.exception("Run %s failed", run.id)
            message = f"Locum hit a fault of its own. Look for {run.id} in the server's log."
            await self._abandon("failed", LastError("server_error", message))
        else:
            await (self._wait_for_client(calls) if calls else self._end("completed", completed_at=now()))

    async def _is_paused(self) -> bool:
        return await flow_runs.is_held(self._facilities.db, self.claim.project, self.claim.run.id)

    async def _drive(self) -> list[FunctionCall]:
        """Runs the graph from its last checkpoint, and returns the calls that it then waits on."""
        claim = self.claim
        if claim.crashes >= MAX_CRASHES:
            raise RunFailed(
                f"The server stopped {claim.crashes} times while working on this run, so it was given up. "
                "Check the server's log and its memory."
            )
        graph = graph_for(claim.run)
        # With no tools there is one model call, and so no point between two steps to resume from.
        if has_steps := bool(claim.run.tools or claim.run.locum):
            graph = copy.copy(graph)
            graph.checkpointer = self._journal.saver
        config: RunnableConfig = {
            "recursion_limit": MAX_GRAPH_STEPS,
            "configurable": {"thread_id": claim.run.id},
        }
        context = RunContext(self._facilities, claim, self._journal, self._trace)
        try:
            async with asyncio.timeout(None) as self._graph_scope:
                state = await graph.ainvoke(
                    await self._input(config),
                    config,
                    context=context,
                    durability="sync" if has_steps else None,
                )
        finally:
            self._graph_scope = None
        waiting = state.get("__interrupt__")
        return msgspec.convert(waiting[0].value, list[FunctionCall]) if waiting else []

    async def _input(self, config: RunnableConfig) -> Any:
        if self.claim.tool_outputs is not None:
            return Command(resume={"outputs": self.claim.tool_outputs})
        return None if await self._journal.saver.aget_tuple(config) else {"rounds": []}

    async def _wait_for_client(self, calls: list[FunctionCall]) -> None:
        claim = self.claim
        claim.run = replace(claim.run, expires_at=now() + self._expiry)
        self._journal.begin_calls([*calls])
        requested = msgspec.convert(msgspec.to_builtins(calls), list[RequestedCall])
        action = RequiredAction(RequestedCalls(requested))
        await self._journal.conclude(replace(claim.run, status="requires_action", required_action=action))

    async def _stop_early(self) -> None:
        if self._stop == "cancel":
            await self._abandon("cancelled")
        else:
            await self._journal.hand_over()

    async def _abandon(self, status: Abandoned, error: LastError | None = None) -> None:
        await self._journal.abandon(status, error)
        times = {} if status == "expired" else {f"{status}_at": now()}
        await self._end(status, last_error=error, **times)

    async def _end(self, status: RunStatus, **fields: object) -> None:
        claim = self.claim
        if claim.run.locum:
            await self._trace.close()
        await self._journal.conclude(
            replace(claim.run, status=status, usage=claim.spent, required_action=None, **fields)
        )
