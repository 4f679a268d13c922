"""What a flow's run has besides its trace. Clients leave pauses and edits here for its owner."""

from collections.abc import Sequence

from locum.domain.flows import FlowRun, Limit, Spent
from locum.domain.runs import Claim
from locum.domain.trace import Entry
from locum.store.database import Executor, load

_FIELDS = FlowRun.__struct_fields__
_ONE = "project_id = $1 AND run_id = $2"
_IS_OWNED = "EXISTS (SELECT FROM runs WHERE project_id = $1 AND id = $2 AND epoch = $3)"
_IS_ACTIVE = "EXISTS (SELECT FROM runs WHERE project_id = $1 AND id = $2 AND ended_at IS NULL)"
_IS_HELD = "status IN ('pausing', 'paused')"

_INSERT = f"""
    INSERT INTO flow_runs (project_id, run_id, {", ".join(_FIELDS)})
    VALUES ($1, $2, {", ".join(f"${at}" for at, _ in enumerate(_FIELDS, 3))})
"""
_INSERT_ENTRIES = """
    INSERT INTO trace_entries (project_id, run_id, id, status, entry)
    SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::json[])
"""


async def insert(transaction: Executor, claim: Claim, run: FlowRun) -> None:
    await transaction.execute(_INSERT, claim.project, claim.run.id, *(getattr(run, name) for name in _FIELDS))


async def reuse(transaction: Executor, claim: Claim, entries: Sequence[Entry]) -> None:
    """Starts the trace of a run that has yet to begin."""
    ids, statuses = [entry.id for entry in entries], [entry.status for entry in entries]
    await transaction.execute(_INSERT_ENTRIES, claim.project, claim.run.id, ids, statuses, entries)


async def get(db: Executor, project: int, run_id: str) -> FlowRun | None:
    row = await db.fetchrow(f"SELECT {', '.join(_FIELDS)} FROM flow_runs WHERE {_ONE}", project, run_id)
    return load(row, FlowRun) if row else None


async def revision_of(db: Executor, project: int, run_id: str) -> int | None:
    revision: int | None = await db.fetchval(f"SELECT revision FROM flow_runs WHERE {_ONE}", project, run_id)
    return revision


async def is_held(db: Executor, project: int, run_id: str) -> bool:
    return bool(await db.fetchval(f"SELECT {_IS_HELD} FROM flow_runs WHERE {_ONE}", project, run_id))


async def pause_if_running(db: Executor, project: int, run_id: str) -> None:
    query = f"UPDATE flow_runs SET status = 'pausing' WHERE {_ONE} AND status = 'running' AND {_IS_ACTIVE}"
    await db.execute(query, project, run_id)


# A run whose server was away for long must not expire in the moment that its pause ends.
_RESUME_IF_HELD = f"""
    WITH resumed AS (
        UPDATE flow_runs SET status = 'running', revision = revision + 1
        WHERE {_ONE} AND {_IS_HELD} RETURNING true
    )
    UPDATE runs SET expires_at = $3 FROM resumed
    WHERE project_id = $1 AND id = $2 AND status IN ('queued', 'in_progress') AND expires_at < $4
"""


async def resume_if_held(db: Executor, project: int, run_id: str, at: int, expiry: int) -> None:
    await db.execute(_RESUME_IF_HELD, project, run_id, at + expiry, at + expiry // 2)


_CHANGE_IF_HELD = f"""
    UPDATE flow_runs
    SET document = $4, sub_flows = $5, inputs = $6, added = $7,
        edits = edits || $8::json[], revision = revision + 1
    WHERE {_ONE} AND revision = $3 AND {_IS_HELD} AND {_IS_ACTIVE}
    RETURNING true
"""


async def change_if_held(db: Executor, project: int, run_id: str, changed: FlowRun) -> bool:
    """Unless another change came first. The run's `edits` join those that are waiting."""
    values = changed.document, changed.sub_flows, changed.inputs, changed.added, changed.edits
    return bool(await db.fetchval(_CHANGE_IF_HELD, project, run_id, changed.revision, *values))


_SETTLE_IF_OWNED = f"""
    UPDATE flow_runs SET question = $5, exhausted = NULL,
        edits = CASE WHEN revision = $4 THEN '{{}}' ELSE edits END,
        status = CASE WHEN {_IS_HELD} THEN 'paused' ELSE 'running' END
    WHERE {_ONE} AND {_IS_OWNED}
    RETURNING status = 'running' AND revision = $4
"""


async def settle_if_owned(db: Executor, claim: Claim, seen: FlowRun) -> bool | None:
    """Says that nothing is running, and that the edits `seen` are applied. True if the run may go on."""
    is_free: bool | None = await db.fetchval(
        _SETTLE_IF_OWNED, claim.project, claim.run.id, claim.epoch, seen.revision, seen.question
    )
    return is_free


# It reaches the disk with the next entry of the trace that does.
_RECORD_IF_OWNED = f"""
    UPDATE flow_runs SET spent = $5, usage = $6, exhausted = $7,
        status = CASE WHEN $8 AND status = 'running' AND revision = $4 THEN 'answering' ELSE status END
    WHERE {_ONE} AND {_IS_OWNED}
    RETURNING revision = $4 AND NOT {_IS_HELD}, set_config('synchronous_commit', 'off', true)
"""


async def record_if_owned(
    db: Executor, claim: Claim, revision: int, spent: Spent, exhausted: Limit | None, to_answer: bool
) -> bool | None:
    """True if the run is neither paused nor changed since `revision`."""
    owner = claim.project, claim.run.id, claim.epoch
    is_free: bool | None = await db.fetchval(
        _RECORD_IF_OWNED, *owner, revision, spent, claim.spent_on, exhausted, to_answer
    )
    return is_free
