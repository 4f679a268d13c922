"""The kinds of object that move, and the rows that hold them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from locum.domain.assistants import Assistant, AssistantSettings
from locum.domain.common import Id, narrowed
from locum.domain.runs import Run, RunSettings, Step, ToolCalls
from locum.domain.threads import Message, Thread
from locum.domain.tools import ToolResources
from locum.domain.vector_stores import Batch, StoreFile, VectorStore
from locum.store import assistants, files, messages, runs, steps, store_files, threads, vector_stores
from locum.store.table import Table

# The key under which an export adds its `Extras` to an object.
EXTRAS = "locum_export"


class Extras(Struct, omit_defaults=True):
    """What the API does not show of an object. The fields are named after their columns."""

    # The second under which it is listed. Writers that race can make it later than `created_at`.
    listed_at: int | None = None
    is_stand_in: bool = False
    is_automatic: bool = False
    batch_ids: list[Id] = []
    resources: ToolResources = ToolResources()

    @property
    def is_exported(self) -> bool:
        return self.listed_at is not None


Row = dict[str, object]


@dataclass(frozen=True)
class Kind:
    plural: str
    table: Table[Any]
    row: Callable[[Any], Row]
    prefix: str = ""
    # Whose list it is in, and the field that says so. Without one it is in the project's.
    parent: "Kind | None" = None
    parent_field: str = ""
    extras: tuple[str, ...] = ()
    is_listed: bool = True
    # Its id is its file's, so other lists have it too.
    shares_id: bool = False

    @property
    def name(self) -> str:
        return str(self.table.kind.__struct_config__.tag)

    def same_as(self, alias: str) -> str:
        """SQL: the table's row `t` is the object that `alias` stands for."""
        in_list = f" AND t.{self.parent_field} = {alias}.list" if self.shares_id else ""
        return f"t.project_id = $1 AND t.id = {alias}.id{in_list}"


def _fields(value: Struct, names: str) -> Row:
    return {name: getattr(value, name) for name in ["id", "created_at", *names.split()]}


def _assistant(assistant: Assistant) -> Row:
    return _fields(assistant, "") | {"settings": narrowed(assistant, AssistantSettings)}


def _thread(thread: Thread) -> Row:
    return _fields(thread, "metadata tool_resources")


def _message(message: Message) -> Row:
    names = "thread_id run_id assistant_id role status incomplete_details content attachments metadata"
    ended_at = message.completed_at or message.incomplete_at or message.created_at
    return _fields(message, names) | {"ended_at": ended_at}


def _run(run: Run) -> Row:
    names = "thread_id assistant_id status started_at expires_at metadata usage last_error incomplete_details"
    ended_at = run.completed_at or run.cancelled_at or run.failed_at or run.started_at or run.created_at
    return _fields(run, names) | {"settings": narrowed(run, RunSettings), "ended_at": ended_at}


def _step(step: Step) -> Row:
    details = step.step_details
    ended_at = step.completed_at or step.cancelled_at or step.failed_at or step.expired_at or step.created_at
    return _fields(step, "run_id thread_id assistant_id type status step_details usage last_error") | {
        "calls_functions": isinstance(details, ToolCalls) and bool(details.remembered),
        "ended_at": ended_at,
    }


def _store(store: VectorStore) -> Row:
    return _fields(store, "last_active_at name description expires_after metadata")


def _batch(batch: Batch) -> Row:
    return _fields(batch, "vector_store_id") | {"is_cancelled": batch.status == "cancelled"}


def _store_file(file: StoreFile) -> Row:
    sizes = file.chunking_strategy.sizes()
    return _fields(file, "vector_store_id status last_error attributes") | {
        "max_tokens": sizes.max_tokens,
        "overlap_tokens": sizes.overlap_tokens,
    }


FILE = Kind("files", files.with_expired, lambda file: _fields(file, "purpose filename bytes expires_at"))
STORE = Kind("vector stores", vector_stores.table, _store, "vs", extras=("is_automatic",))
BATCH = Kind("file batches", vector_stores.batches, _batch, "vsfb", STORE, "vector_store_id", is_listed=False)
ASSISTANT = Kind("assistants", assistants.table, _assistant, "asst")
THREAD = Kind("threads", threads.table, _thread, "thread", extras=("is_stand_in",))
STORE_FILE = Kind(
    "store files",
    store_files.table,
    _store_file,
    "",
    STORE,
    "vector_store_id",
    ("batch_ids",),
    shares_id=True,
)
MESSAGE = Kind("messages", messages.table, _message, "msg", THREAD, "thread_id")
RUN = Kind("runs", runs.table, _run, "run", THREAD, "thread_id", ("resources",))
STEP = Kind("run steps", steps.table, _step, "step", RUN, "run_id")

# Each comes after those that it needs.
KINDS = {kind.name: kind for kind in (FILE, STORE, BATCH, ASSISTANT, THREAD, STORE_FILE, MESSAGE, RUN, STEP)}
