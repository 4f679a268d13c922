"""Taking a run and keeping it. `writes` holds what its owner stores.

Locks are taken in the order thread, run, job, so that these never deadlock with a deletion.
"""

from collections.abc import Sequence

from msgspec import convert

from locum.domain.common import Usage
from locum.domain.runs import Claim, Run, Step
from locum.domain.tools import ToolResources
from locum.store import runs
from locum.store.database import Executor, load
from locum.store.runs import new_job

_LEASE = "now() + make_interval(secs => $4)"
_CLAIM = f"{runs.table.columns}, epoch, crashes, resources, tool_outputs, usage AS spent, usage_by_model"
_OPEN_STEP = """
    SELECT id, created_at, run_id, assistant_id, thread_id, type, status, step_details, usage FROM steps
    WHERE run_id = $2 AND project_id = $1 AND ended_at IS NULL AND type = 'tool_calls'
"""


async def read(db: Executor, project: int, thread_id: str, run_id: str) -> Claim:
    """The run as its last owner left it. Reading it gives no right to write."""
    query = f"SELECT {_CLAIM} FROM runs WHERE project_id = $1 AND id = $2 AND thread_id = $3"
    row = await db.fetchrow(query, project, run_id, thread_id)
    if row is None:
        raise runs.table.missing(run_id)
    step = await db.fetchrow(_OPEN_STEP, project, run_id)
    return Claim(
        project=project,
        run=load(row, Run),
        epoch=row["epoch"],
        resources=convert(row["resources"], ToolResources),
        spent=convert(row["spent"] or {}, Usage),
        spent_on=convert(row["usage_by_model"] or {}, dict[str, Usage]),
        crashes=row["crashes"],
        open_step=load(step, Step) if step else None,
        tool_outputs=row["tool_outputs"],
    )


_CRASHES_IF_RESUMED = """
    SELECT crashes + (status = 'in_progress')::integer FROM runs
    WHERE project_id = $1 AND id = $2 AND job_id = $3 AND status IN ('queued', 'in_progress')
"""


async def crashes_if_resumed(db: Executor, project: int, run_id: str, job_id: int) -> int | None:
    """None where the job has no work to resume: at most it ends its run."""
    crashes: int | None = await db.fetchval(_CRASHES_IF_RESUMED, project, run_id, job_id)
    return crashes


_DUE = f"CASE WHEN due > now() THEN due ELSE {_LEASE} END"
_TAKE_IF_JOB_IS_CURRENT = f"""
    WITH old AS (
        SELECT CASE status
            WHEN 'requires_action' THEN to_timestamp(expires_at)
            WHEN 'in_progress' THEN (SELECT execute_after FROM pgqueuer WHERE id = $3)
        END AS due
        FROM runs
        WHERE project_id = $1 AND id = $2 AND job_id = $3 AND ended_at IS NULL
            AND EXISTS (
                SELECT FROM lock_thread($1, (SELECT thread_id FROM runs WHERE project_id = $1 AND id = $2))
            )
        FOR NO KEY UPDATE
    ),
    job AS ({new_job("old", "$1", "$2", _DUE)})
    UPDATE runs SET job_id = job.id, epoch = epoch + is_taken::integer,
        crashes = crashes + (is_taken AND status = 'in_progress')::integer,
        status = CASE status WHEN 'queued' THEN 'in_progress' ELSE status END
    FROM job, (SELECT (due > now()) IS NOT TRUE AS is_taken FROM old) verdict
    WHERE project_id = $1 AND runs.id = $2
    RETURNING thread_id, is_taken
"""
_DROP_UNFINISHED_MESSAGE = """
    WITH step AS (
        DELETE FROM steps
        WHERE run_id = $2 AND project_id = $1 AND ended_at IS NULL AND type = 'message_creation'
    )
    DELETE FROM messages WHERE run_id = $2 AND project_id = $1 AND ended_at IS NULL
"""


async def take_if_job_is_current(
    transaction: Executor, project: int, run_id: str, job_id: int, lease: float
) -> Claim | None:
    """Takes a run from whoever had it, and gives it a new job. The answer that they had begun is dropped.

    A run that may still wait for tool outputs, or whose lease was renewed after all, only gets the new job.
    """
    row = await transaction.fetchrow(_TAKE_IF_JOB_IS_CURRENT, project, run_id, job_id, lease)
    if row is None or not row["is_taken"]:
        return None
    await transaction.execute(_DROP_UNFINISHED_MESSAGE, project, run_id)
    return await read(transaction, project, row["thread_id"], run_id)


_RESUME_IF_WAITING = f"""
    WITH old AS (
        SELECT FROM runs
        WHERE project_id = $1 AND id = $2 AND epoch = $3 AND status = 'requires_action' AND expires_at > $5
        FOR NO KEY UPDATE
    ),
    job AS ({new_job("old", "$1", "$2", _LEASE)}),
    step AS (
        UPDATE steps SET status = 'completed', ended_at = $5, step_details = $8
        WHERE project_id = $1 AND id = $7 AND EXISTS (SELECT FROM old)
    )
    UPDATE runs SET job_id = job.id, epoch = epoch + 1, crashes = 0, status = 'in_progress', started_at = $5,
        required_action = NULL, tool_outputs = $6
    FROM job WHERE project_id = $1 AND runs.id = $2
    RETURNING true
"""


async def resume_if_waiting(
    db: Executor, waiting: Claim, answered: Step, outputs: dict[str, str], lease: float
) -> bool:
    """Stores the outputs and takes the run, at the next epoch."""
    return bool(
        await db.fetchval(
            _RESUME_IF_WAITING,
            waiting.project,
            waiting.run.id,
            waiting.epoch,
            lease,
            answered.completed_at,
            outputs,
            answered.id,
            answered.step_details,
        )
    )


# Row by row: these tables are often empty when they are analysed, and joins planned for that are quadratic.
_RENEW = f"""
    WITH held (project_id, id, epoch) AS (SELECT * FROM unnest($1::integer[], $2::text[], $3::integer[])),
    free AS (
        SELECT run.* FROM held, LATERAL (
            SELECT project_id, id, job_id, expires_at FROM runs
            WHERE (project_id, id, epoch) = (held.project_id, held.id, held.epoch) AND status = 'in_progress'
            FOR NO KEY UPDATE SKIP LOCKED
        ) run
    ),
    job AS (
        UPDATE pgqueuer SET execute_after = {_LEASE} WHERE id = ANY (ARRAY(
            SELECT (SELECT id FROM pgqueuer WHERE id = job_id FOR NO KEY UPDATE SKIP LOCKED) FROM free
        ))
    ),
    expiry AS (
        UPDATE runs SET expires_at = extract(epoch FROM now()) + $5::integer FROM free
        WHERE (runs.project_id, runs.id) = (free.project_id, free.id)
            AND free.expires_at < extract(epoch FROM now()) + $5 * 0.9
    )
    SELECT project_id, id, epoch FROM held WHERE (
        SELECT status <> 'cancelling' FROM runs
        WHERE (project_id, id, epoch) = (held.project_id, held.id, held.epoch)
    ) IS NOT TRUE
"""


async def renew(
    db: Executor, claims: Sequence[Claim], lease: float, expiry: int
) -> list[tuple[int, str, int]]:
    """Extends leases and moves `expires_at` on, waiting for no lock. Returns the claims that should stop."""
    rows = await db.fetch(
        _RENEW,
        [claim.project for claim in claims],
        [claim.run.id for claim in claims],
        [claim.epoch for claim in claims],
        lease,
        expiry,
    )
    return [(project, run_id, epoch) for project, run_id, epoch in rows]
