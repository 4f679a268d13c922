"""A run's events as the Assistants API's event stream."""

import asyncio

from litestar.response.base import ASGIResponse
from litestar.types import Receive, Send
from msgspec import Struct, to_builtins
from msgspec.json import encode
from msgspec.structs import replace

from locum.api.errors import error_body
from locum.domain.runs import CodeCall, FunctionCall, Run, Step, StepCall
from locum.domain.threads import FileCitation, Message, Thread
from locum.engine.events import (
    AnnotationAdded,
    CallsAdded,
    Changed,
    CodeOutputAdded,
    Created,
    Event,
    Feed,
    ImageAdded,
    Interrupted,
    TextAdded,
)

KEEP_ALIVE_SECONDS = 10
MEDIA_TYPE = "text/event-stream"
HEADERS = {"cache-control": "no-cache", "x-accel-buffering": "no"}
DONE = b"event: done\ndata: [DONE]\n\n"
KEEP_ALIVE = b": keep-alive\n\n"
_TEXT_START = (
    b'event: thread.message.delta\ndata: {"id":"%b","object":"thread.message.delta",'
    b'"delta":{"content":[{"index":0,"type":"text","text":{"value":'
)
_TEXT_END = b"}}]}}\n\n"


class EventStream(ASGIResponse):
    """Leaving early stops nothing: the run is not ours, and writes to a closed connection are dropped."""

    __slots__ = ("_feed", "_timer", "_with_passages")
    _should_set_content_length = False

    def __init__(self, feed: Feed, *, with_passages: bool) -> None:
        super().__init__(headers=HEADERS, media_type=MEDIA_TYPE)
        self._feed = feed
        self._with_passages = with_passages

    async def send_body(self, send: Send, receive: Receive) -> None:
        self._tick()
        try:
            while True:
                body = b"".join([frames(event, self._with_passages) for event in await self._feed.take()])
                if self._feed.is_closed:
                    return await send({"type": "http.response.body", "body": body + DONE, "more_body": False})
                await send({"type": "http.response.body", "body": body or KEEP_ALIVE, "more_body": True})
        finally:
            self._timer.cancel()

    def _tick(self) -> None:
        self._feed.wake()
        self._timer = asyncio.get_running_loop().call_later(KEEP_ALIVE_SECONDS, self._tick)


def frames(event: Event, with_passages: bool) -> bytes:
    match event:
        case TextAdded():
            return _text(event)
        case Created(subject):
            data = encode(_shown(subject))
            created = frame(f"{_name(subject)}.created", data)
            return created if isinstance(subject, Thread) else created + frame(_status_name(subject), data)
        case Changed(Step() as step) if not with_passages:
            return frame(_status_name(step), encode(step.without_passages()))
        case Changed(subject):
            return frame(_status_name(subject), encode(_shown(subject)))
        case AnnotationAdded():
            return _annotation(event)
        case ImageAdded(message_id, index, image):
            delta = {"content": [{"index": index, **to_builtins(image)}]}
            return _delta("thread.message.delta", message_id, delta)
        case CodeOutputAdded(step_id, call_index, index, output):
            cell = {"outputs": [{"index": index, **to_builtins(output)}]}
            return _step_delta(
                step_id, {"index": call_index, "type": "code_interpreter", "code_interpreter": cell}
            )
        case CallsAdded(step_id, calls):
            return b"".join(_call(step_id, index, call) for index, call in enumerate(calls))
        case Interrupted(reason):
            return frame("error", error_body(reason, 503))


def frame(name: str, data: bytes) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), data)


def _name(subject: Struct) -> str:
    return str(subject.__struct_config__.tag)


def _status_name(subject: Run | Step | Message) -> str:
    return f"{_name(subject)}.{subject.status}"


def _shown(subject: Thread | Run | Step | Message) -> object:
    if isinstance(subject, Thread | Run):
        return replace(subject, tool_resources=subject.tool_resources.showing_code_files())
    return subject


def _text(event: TextAdded) -> bytes:
    start = _TEXT_START % event.message_id.encode()
    values = [*map(encode, event.pieces)]
    if event.is_first:
        values[0] += b',"annotations":[]'
    return start + (_TEXT_END + start).join(values) + _TEXT_END


def _annotation(event: AnnotationAdded) -> bytes:
    """The marker and its annotation travel together, since clients replace text delta by delta."""
    annotation = {"index": event.index, **to_builtins(event.annotation)}
    if isinstance(event.annotation, FileCitation):
        annotation["file_citation"]["quote"] = ""
    text = b'%b,"annotations":%b' % (encode(event.annotation.text), encode([annotation]))
    return _TEXT_START % event.message_id.encode() + text + _TEXT_END


def _call(step_id: str, index: int, call: StepCall) -> bytes:
    parts: list[dict[str, object]]
    if isinstance(call, FunctionCall):
        # SDKs show a call's first delta only as its creation, so the arguments come in a second.
        parts = [
            {"id": call.id, "function": {"name": call.function.name, "arguments": "", "output": None}},
            {"function": {"arguments": call.function.arguments}},
        ]
    elif isinstance(call, CodeCall):
        lines = call.code_interpreter.input.splitlines(keepends=True)
        parts = [{"id": call.id, "code_interpreter": {"input": "", "outputs": []}}]
        parts += [{"code_interpreter": {"input": line}} for line in lines]
    else:
        parts = [{"id": call.id, "file_search": replace(call.file_search, results=[])}]
    return b"".join(_step_delta(step_id, {"index": index, "type": _name(call), **part}) for part in parts)


def _step_delta(step_id: str, call: dict[str, object]) -> bytes:
    return _delta(
        "thread.run.step.delta", step_id, {"step_details": {"type": "tool_calls", "tool_calls": [call]}}
    )


def _delta(name: str, id: str, delta: object) -> bytes:
    return frame(name, encode({"id": id, "object": name, "delta": delta}))
