"""Each watch is a `with` block around one piece of work, and makes its metrics, its span and its log line.

Every turn passes through these, so they are plain classes that do nothing for a span unless there is one.
"""

import logging
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Protocol, Self

from locum.domain.common import Usage
from locum.domain.runs import ENDED, Claim
from locum.telemetry import metrics, traces

# Has a line for every request and run at DEBUG, and for those that went wrong at INFO.
activity = logging.getLogger("locum.activity")

request_id: ContextVar[str] = ContextVar("request_id", default="")
current_run: ContextVar["RunWatch | None"] = ContextVar("current_run", default=None)
_current_call: ContextVar["CallWatch | None"] = ContextVar("current_call", default=None)

Failure = type[BaseException] | None


class RunWatch:
    """Around one stretch of a run: until it ends, waits for its client, or leaves this process."""

    __slots__ = ("_began", "_has_spoken", "_span", "_token", "claim", "model")

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.model: Named | None = None
        self._has_spoken = False

    def __enter__(self) -> None:
        self._began = monotonic()
        self._span = traces.tracer and traces.tracer.begin("INTERNAL")
        self._token = current_run.set(self)
        metrics.active_runs.of().add(1)

    def __exit__(self, *_: object) -> None:
        # The claim has the run as it was last stored, so only the process that ended a run counts it.
        run, spent = self.claim.run, self.claim.spent
        metrics.active_runs.of().add(-1)
        if run.status in ENDED:
            metrics.runs.of(run.status).add(1)
        error = run.last_error.code if run.last_error else None
        level = logging.INFO if error else logging.DEBUG
        if activity.isEnabledFor(level):
            fields = {
                "error": error,
                "prompt_tokens": spent.prompt_tokens,
                "completion_tokens": spent.completion_tokens,
                "ms": round((monotonic() - self._began) * 1000),
            }
            outcome = run.status if run.status in ENDED or run.status == "requires_action" else "left"
            activity.log(level, "Run %s", outcome, extra={"fields": fields})
        current_run.reset(self._token)
        if self._span:
            attributes: traces.Attributes = {
                "locum.run.id": run.id,
                "locum.run.status": run.status,
                "gen_ai.agent.id": run.assistant_id,
            }
            self._span.end("run", attributes, error)

    @staticmethod
    def note_text() -> None:
        """For the current run, when a message's first text goes out."""
        if (watch := current_run.get()) and watch.model and not watch._has_spoken:
            watch._has_spoken = True
            metrics.first_token.of(metrics.model_label(watch.model.name)).observe(monotonic() - watch._began)


class Named(Protocol):
    """A model. Its name changes during a call if another stands in for it."""

    @property
    def name(self) -> str: ...


class CallWatch:
    """Around one model call, with its wait for a place."""

    __slots__ = ("_began", "_model", "_span", "_token", "has_failed", "usage", "waited")

    def __init__(self, model: Named) -> None:
        self._model = model
        self.usage: Usage | None = None
        self.waited = 0.0
        self.has_failed = False

    def __enter__(self) -> Self:
        self._began = monotonic()
        self._span = traces.tracer and traces.tracer.begin("CLIENT")
        self._token = _current_call.set(self)
        if run := current_run.get():
            run.model = self._model
        return self

    def __exit__(self, failure: Failure, *_: object) -> None:
        _current_call.reset(self._token)
        name, usage = self._model.name, self.usage
        label = metrics.model_label(name)
        error = "Refused" if self.has_failed else _error_type(failure)
        outcome = "failed" if error else "cancelled" if failure else "completed"
        metrics.model_calls.of(label, outcome).observe(monotonic() - self._began - self.waited)
        metrics.queue_wait.of(label).observe(self.waited)
        if usage:
            metrics.tokens.of(label, "prompt").add(max(usage.prompt_tokens, 0))
            metrics.tokens.of(label, "completion").add(max(usage.completion_tokens, 0))
        if self._span:
            attributes: traces.Attributes = {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": name,
                "locum.queue_wait": self.waited,
            }
            if usage:
                attributes["gen_ai.usage.input_tokens"] = usage.prompt_tokens
                attributes["gen_ai.usage.output_tokens"] = usage.completion_tokens
            self._span.end(f"chat {name}", attributes, error)

    @staticmethod
    def note_usage(usage: Usage) -> None:
        """For the current call."""
        if call := _current_call.get():
            call.usage = usage


@contextmanager
def waiting_for_model() -> Iterator[None]:
    """A call may stand in more than one line, and its waits are added up."""
    began = monotonic()
    metrics.waiting_calls.of().add(1)
    try:
        yield
    finally:
        metrics.waiting_calls.of().add(-1)
        if call := _current_call.get():
            call.waited += monotonic() - began


@contextmanager
def traced(name: str, attributes: traces.Attributes) -> Iterator[None]:
    """For work that has a span and nothing else."""
    span, failure = traces.tracer and traces.tracer.begin("INTERNAL"), None
    try:
        yield
    except Exception as error:
        failure = type(error)
        raise
    finally:
        if span:
            span.end(name, attributes, _error_type(failure))


def _error_type(failure: Failure) -> str | None:
    return None if failure is None or failure is CancelledError else failure.__name__
