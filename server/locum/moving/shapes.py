"""From an object as someone saved it, in either version of the API, to one of Locum's."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, get_args

import msgspec
from msgspec import UNSET, Struct

from locum.api.parsing import explain, without_nulls
from locum.domain.assistants import Extension
from locum.domain.errors import LocumError, RequestError, RunErrorCode
from locum.domain.ids import now
from locum.domain.runs import MessageCreation
from locum.domain.server_tools import check_no_secrets
from locum.domain.threads import ImageFilePart, MessageIncomplete
from locum.domain.tools import NamedFileSearch
from locum.moving import kinds
from locum.moving.kinds import EXTRAS, KINDS, Extras, Kind
from locum.services.resources import THREAD_STORE_EXPIRY

Json = dict[str, Any]

FIELDS = frozenset(
    {"object", "file_ids", "table", "row", EXTRAS}.union(
        *(kind.table.kind.__struct_fields__ for kind in KINDS.values())
    )
)
# These say nothing that the objects proper do not.
_INCIDENTAL = re.compile(r".*\.(delta|deleted)|upload(\.part)?|assistant\.file|thread\.message\.file")
_ID = re.compile(r"\w[\w.-]{0,255}", re.ASCII)
_ID_FIELDS = ("id", "thread_id", "run_id", "assistant_id", "vector_store_id")
_INDEXING_CODES = ("unsupported_file", "invalid_file")
_LAST_SECOND = 2**32 - 1
DEFAULT_CHUNKING = {"type": "static", "static": {"max_chunk_size_tokens": 800, "chunk_overlap_tokens": 400}}
_RUN_DEFAULTS: Json = {
    "instructions": "",
    "tools": [],
    "tool_resources": {},
    "temperature": 1.0,
    "top_p": 1.0,
    "reasoning_effort": None,
    "max_completion_tokens": None,
    "max_prompt_tokens": None,
    "truncation_strategy": {},
    "response_format": "auto",
    "tool_choice": "auto",
    "parallel_tool_calls": True,
}


class BadRecord(LocumError):
    pass


class Saved(Struct):
    value: Any
    extras: Extras
    # It was still being worked on when it was saved.
    was_cut_short: bool = False


@dataclass
class Record:
    kind: Kind
    saved: Saved
    # Files that must be searchable for it, though no vector store was saved that says so.
    to_search: list[str] = field(default_factory=list)

    @property
    def message_id(self) -> str | None:
        details = getattr(self.saved.value, "step_details", None)
        found = details.message_creation.message_id if isinstance(details, MessageCreation) else None
        return found if found and _ID.fullmatch(found) else None

    @property
    def named_ids(self) -> list[str]:
        value = self.saved.value
        if self.kind is kinds.MESSAGE:
            images = [part.image_file for part in value.content if isinstance(part, ImageFilePart)]
            return [each.file_id for each in (*images, *value.attachments)]
        if self.kind in (kinds.ASSISTANT, kinds.THREAD):
            resources = value.tool_resources
            return [*resources.code_file_ids, *(self.to_search or resources.store_ids)]
        return []


def is_incidental(data: Json) -> bool:
    return bool(_INCIDENTAL.fullmatch(str(data.get("object")))) or data.get("deleted") is True


def understand(data: Json) -> Record:
    kind, is_exported = _kind_of(data), EXTRAS in data
    try:
        data = data if is_exported else _modernised(kind, data)
        value = msgspec.convert(data, kind.table.kind)
        extras = msgspec.convert(data.get(EXTRAS, {}), Extras)
    except msgspec.ValidationError as error:
        raise BadRecord(str(explain(str(error), data)).replace("parameter", "field")) from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise BadRecord(f"It does not have the shape of a '{kind.name}'.") from None
    _check(kind, value, extras)
    record = Record(kind, Saved(value, extras, _end(kind, value)))
    if kind is kinds.ASSISTANT and value.tool_resources.store_ids == [store_id_for(value.id)]:
        record.to_search = data.get("file_ids", [])
    elif kind is kinds.MESSAGE and not is_exported:
        record.to_search = [each.file_id for each in value.attachments if NamedFileSearch() in each.tools]
    return record


def store_id_for(owner_id: str) -> str:
    """Of the store that an import makes. A second import must arrive at the same one."""
    return "vs_" + hashlib.sha256(owner_id.encode(errors="replace")).hexdigest()[:32]


def _kind_of(data: Json) -> Kind:
    name = data.get("object")
    if name is None:
        prefix = re.split("[_-]", str(data.get("id")))[0]
        in_store = kinds.STORE_FILE if "vector_store_id" in data else kinds.FILE
        found = (
            in_store if prefix == "file" else next((k for k in KINDS.values() if k.prefix == prefix), None)
        )
        if found is None or not prefix:
            raise BadRecord("It is not an object of the Assistants API: it has no 'object' field.")
        return found
    # The specification's name, which the hosted API did not use.
    if kind := KINDS.get(str(name).replace("files_batch", "file_batch")):
        return kind
    raise BadRecord(f"Locum does not import a '{str(name)[:100]}'.")


def _check(kind: Kind, value: Any, extras: Extras) -> None:
    for name in _ID_FIELDS:
        if (given := getattr(value, name, None)) is not None and not _ID.fullmatch(given):
            raise BadRecord(f"Its '{name}' is not an id: those have up to 256 letters, digits, '_' or '-'.")
    for each, name in ((kind, "id"), (kind.parent, kind.parent_field)):
        if each and not getattr(value, name).startswith(each.prefix):
            raise BadRecord(f"Its '{name}' must begin with '{each.prefix}', or no client could ask for it.")
    times = {name: getattr(value, name) for name in value.__struct_fields__ if name.endswith("_at")}
    for name, time in (times | {"listed_at": extras.listed_at}).items():
        if time is not None and not 0 <= time <= _LAST_SECOND:
            raise BadRecord(f"Its '{name}' is {str(time)[:40]}, which is not a time in Unix seconds.")
    if kind is kinds.FILE and not _ID.fullmatch(value.purpose):
        raise BadRecord("Its 'purpose' is not one that a file can have.")
    if extension := getattr(value, "locum", None):
        _check_extension(extension)


def _check_extension(extension: Extension) -> None:
    try:
        extension.over(UNSET)
    except RequestError as refusal:
        raise BadRecord(str(refusal)) from None
    try:
        check_no_secrets(extension.tools or (), "locum.tools")
    except RequestError:
        raise BadRecord("Its 'locum.tools' holds a credential. Import it without, then update it.") from None


def _end(kind: Kind, value: Any) -> bool:
    """Nothing will ever finish it, and an active run would block its thread."""
    if kind is kinds.RUN and value.status in ("queued", "in_progress", "requires_action", "cancelling"):
        value.status = "cancelled" if value.status == "cancelling" else "expired"
    elif kind is kinds.STEP and value.status == "in_progress":
        value.status = "expired"
    elif kind is kinds.MESSAGE and value.status == "in_progress":
        value.status, value.incomplete_details = "incomplete", MessageIncomplete("run_expired")
    else:
        return kind is kinds.MESSAGE and not value.content
    return True


def _modernised(kind: Kind, data: Json) -> Json:
    # The Python SDK's own name for the field, unless it is told to use aliases.
    shape = data.get("response_format")
    if isinstance(shape, dict) and "schema_" in (shape.get("json_schema") or ()):
        shape["json_schema"]["schema"] = shape["json_schema"].pop("schema_")
    data = without_nulls(data) | {"object": kind.name}
    if isinstance(metadata := data.get("metadata"), dict):
        data["metadata"] = {k: v if isinstance(v, str) else json.dumps(v) for k, v in metadata.items()}
    if "tools" in data:
        data["tools"] = [_renamed(tool) for tool in data["tools"]]
    codes = _INDEXING_CODES if kind is kinds.STORE_FILE else get_args(RunErrorCode)
    if "last_error" in data and data["last_error"].get("code") not in codes:
        data["last_error"]["code"] = "server_error"
    return _BY_KIND[kind.name](data)


def _renamed(tool: Any) -> Any:
    return tool | {"type": "file_search"} if isinstance(tool, dict) and tool["type"] == "retrieval" else tool


def _assistant(data: Json) -> Json:
    types = {tool["type"] for tool in data.get("tools", ())}
    resources = data.setdefault("tool_resources", {})
    if (file_ids := data.get("file_ids")) and not resources:
        if "code_interpreter" in types:
            resources["code_interpreter"] = {"file_ids": file_ids}
        if "file_search" in types or not resources:
            resources["file_search"] = {"vector_store_ids": [store_id_for(data["id"])]}
        if not all(map(_ID.fullmatch, file_ids)):
            raise BadRecord("Its 'file_ids' are not all ids.")
    if "code_interpreter" in types:
        resources.setdefault("code_interpreter", {})
    return data


def _message(data: Json) -> Json:
    if "attachments" not in data:
        # What an assistant attached, its code had made.
        tools = (
            ["code_interpreter"] if data.get("role") == "assistant" else ["file_search", "code_interpreter"]
        )
        data["attachments"] = [
            {"file_id": file_id, "tools": [{"type": tool} for tool in tools]}
            for file_id in data.get("file_ids", ())
        ]
    # Clients in Go save a null as an empty string.
    data |= {name: data.get(name) or None for name in ("run_id", "assistant_id")}
    parts = data.get("content", [])
    data["content"] = [_part(part) for part in ([parts] if isinstance(parts, str) else parts)]
    data.setdefault("status", "completed")
    return data


def _part(part: Any) -> Any:
    if isinstance(part, str):
        return {"type": "text", "text": {"value": part}}
    return _part(part["refusal"]) if part["type"] == "refusal" else part


def _run(data: Json) -> Json:
    if "tool_choice" in data:
        data["tool_choice"] = _renamed(data["tool_choice"])
    if not data.get("incomplete_details"):
        data.pop("incomplete_details", None)
    return _RUN_DEFAULTS | data


def _step(data: Json) -> Json:
    details = data.get("step_details", {})
    for at, call in enumerate(details.get("tool_calls", ())):
        if (call := _renamed(call))["type"] == "file_search":
            search = call.setdefault("file_search", {})
            search.setdefault("ranking_options", {"ranker": "default_2024_08_21", "score_threshold": 0.0})
            search["results"] = [{"attributes": {}} | result for result in search.get("results", ())]
        details["tool_calls"][at] = call
    return data


def _store(data: Json) -> Json:
    if not data.get("name") and data.get("expires_after") == msgspec.to_builtins(THREAD_STORE_EXPIRY):
        # A thread's store. Once it expired, every run of the thread would fail. And retention must not
        # take it before a later import brings the thread.
        del data["expires_after"]
        data |= {"status": "completed", "last_active_at": now(), EXTRAS: {"is_automatic": True}}
    counted = {"usage_bytes": 0, "file_counts": {}, "expires_at": None}
    return {"status": "completed", "last_active_at": data.get("created_at")} | data | counted


def _store_file(data: Json) -> Json:
    if data.get("chunking_strategy", {}).get("type") != "static":
        data["chunking_strategy"] = DEFAULT_CHUNKING
    return {"status": "completed", "last_error": None, "attributes": {}, "usage_bytes": 0} | data


def _file(data: Json) -> Json:
    # Without a size, it gets that of its content.
    return {"bytes": -1, "purpose": "assistants"} | data | {"status": "processed", "status_details": None}


_BY_KIND: dict[str, Callable[[Json], Json]] = {
    kinds.FILE.name: _file,
    kinds.STORE.name: _store,
    kinds.BATCH.name: lambda data: {"file_counts": {}} | data,
    kinds.ASSISTANT.name: _assistant,
    kinds.THREAD.name: lambda data: {"metadata": {}, "tool_resources": {}} | data,
    kinds.STORE_FILE.name: _store_file,
    kinds.MESSAGE.name: _message,
    kinds.RUN.name: _run,
    kinds.STEP.name: _step,
}
