"""Runs as clients create, read and cancel them. `claims` and `writes` are for a run's owner."""

from msgspec import Struct, convert

from locum.domain.assistants import AssistantSettings
from locum.domain.common import narrowed
from locum.domain.runs import Claim, Run, RunSettings
from locum.store import assistants, threads
from locum.store.database import Executor, load
from locum.store.table import Table

JOB = "run"
STOP_CHANNEL = "locum_stop"

table = Table(
    "runs",
    Run,
    "run",
    """id, created_at, assistant_id, thread_id, status, started_at, expires_at, settings, metadata,
    required_action, last_error, incomplete_details,
    CASE WHEN ended_at IS NOT NULL THEN usage END AS usage,
    CASE WHEN status IN ('completed', 'incomplete') THEN ended_at END AS completed_at,
    CASE status WHEN 'cancelled' THEN ended_at END AS cancelled_at,
    CASE status WHEN 'failed' THEN ended_at END AS failed_at""",
)


def new_job(source: str, project: str, run_id: str, due: str) -> str:
    """SQL that enqueues a run's job for each row of `source`, so that it commits with the run."""
    return f"""
        INSERT INTO pgqueuer (priority, status, entrypoint, payload, execute_after)
        SELECT 0, 'queued', '{JOB}', convert_to({project} || ' ' || {run_id}, 'UTF8'), {due} FROM {source}
        RETURNING id
    """


def parse_address(address: str) -> tuple[int, str]:
    """Jobs and notifications name a run as its project, a space and its id."""
    project, run_id = address.split(" ")
    return int(project), run_id


class Ingredients(Struct):
    assistant: AssistantSettings
    has_user_message: bool


_INGREDIENTS = """
    SELECT
        (SELECT settings FROM assistants WHERE project_id = $1 AND id = $2),
        (SELECT true FROM threads WHERE project_id = $1 AND id = $3),
        (SELECT true FROM messages WHERE thread_id = $3 AND project_id = $1 AND role = 'user'
         ORDER BY seq DESC LIMIT 1)
"""


async def ingredients(db: Executor, project: int, assistant_id: str, thread_id: str | None) -> Ingredients:
    """Everything that a new run is made from, in one round trip."""
    ((settings, has_thread, has_user_message),) = await db.fetch(
        _INGREDIENTS, project, assistant_id, thread_id
    )
    if thread_id and not has_thread:
        raise threads.table.missing(thread_id)
    if settings is None:
        raise assistants.table.missing(assistant_id)
    return Ingredients(convert(settings, AssistantSettings), bool(has_user_message))


_INSERT_IF_IDLE = f"""
    WITH thread AS (SELECT active_run FROM lock_thread($1, $2)),
    job AS ({new_job("thread WHERE active_run IS NULL", "$1", "$3", "now() + make_interval(secs => $4)")}),
    run AS (
        INSERT INTO runs (project_id, thread_id, id, job_id, status, assistant_id, created_at, started_at,
            expires_at, settings, resources, metadata)
        SELECT $1, $2, $3, job.id, 'in_progress', $5, $6, $6, $7, $8, $9, $10 FROM job
    )
    SELECT active_run FROM thread
"""


async def insert_if_idle(db: Executor, claim: Claim, lease: float) -> str | None:
    """Adds a run, already claimed, with its job; or else returns the active run that is in the way."""
    run = claim.run
    row = await db.fetchrow(
        _INSERT_IF_IDLE,
        claim.project,
        run.thread_id,
        run.id,
        lease,
        run.assistant_id,
        run.created_at,
        run.expires_at,
        narrowed(run, RunSettings),
        claim.resources,
        run.metadata,
    )
    if row is None:
        raise threads.table.missing(run.thread_id)
    active_run: str | None = row["active_run"]
    return active_run


_CANCEL_IF_ACTIVE = f"""
    WITH old AS (
        SELECT id AS run_id, status IN ('queued', 'requires_action') AS is_unowned FROM runs
        WHERE project_id = $1 AND id = $2 AND thread_id = $3 AND ended_at IS NULL FOR NO KEY UPDATE
    ),
    run AS (
        UPDATE runs SET status = 'cancelling', required_action = NULL FROM old
        WHERE project_id = $1 AND id = run_id
        RETURNING {table.columns}, job_id, is_unowned
    ),
    job AS (
        UPDATE pgqueuer SET execute_after = least(execute_after, now() + interval '1 second')
        FROM run WHERE pgqueuer.id = run.job_id
    )
    SELECT *, pg_notify('{STOP_CHANNEL}', $1 || ' ' || $2) FROM run
"""


async def cancel_if_active(
    db: Executor, project: int, thread_id: str, run_id: str
) -> tuple[Run, int | None] | None:
    """Tells the run's owner to stop; if it is dead, the job falls due soon. Where there is no owner
    to tell, the job's id is returned too, so that the caller can take the run and end it."""
    row = await db.fetchrow(_CANCEL_IF_ACTIVE, project, run_id, thread_id)
    if row is None:
        return None
    return load(row, Run), row["job_id"] if row["is_unowned"] else None
