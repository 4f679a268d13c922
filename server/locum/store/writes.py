"""What a run's owner writes: the run's state with one step and its message, in one statement."""

import re
from operator import itemgetter

from msgspec.structs import replace

from locum.domain.runs import ENDED, Claim, Run, RunStatus, Step, ToolCalls
from locum.domain.threads import Message
from locum.store.database import Executor

# Every other status follows only `in_progress`. So a cancellation that was acknowledged wins over every
# other ending, and a write that arrives late, over a connection that we gave up on, undoes nothing.
_COMES_AFTER: dict[RunStatus, list[RunStatus]] = {
    "cancelled": ["cancelling"],
    "expired": ["in_progress", "requires_action"],
}
_WRITE_IF_OWNED = """
    WITH run AS (
        UPDATE runs SET status = $status, started_at = $started_at, ended_at = $ended_at, usage = $usage,
            usage_by_model = $usage_by_model, required_action = $required_action, last_error = $last_error,
            incomplete_details = $incomplete_details,
            expires_at = CASE
                WHEN $ended_at::bigint IS NULL OR $status = 'expired' THEN greatest(expires_at, $expires_at)
            END,
            tool_outputs = CASE WHEN $ended_at IS NULL AND NOT $with_checkpoint THEN tool_outputs END
        WHERE project_id = $project AND id = $id AND epoch = $epoch AND status = ANY ($comes_after)
            AND EXISTS (SELECT FROM threads WHERE project_id = $project AND id = $thread_id FOR KEY SHARE)
        RETURNING assistant_id, job_id, status, expires_at, metadata
    ),
    step AS (
        INSERT INTO steps (project_id, run_id, thread_id, assistant_id,
            id, created_at, ended_at, type, status, step_details, usage, last_error, calls_functions)
        SELECT $project, $id, $thread_id, assistant_id, $step_id, $step_created_at, $step_ended_at,
            $step_type, $step_status, $step_details, $step_usage, $step_error, $step_is_remembered
        FROM run WHERE $step_id::text IS NOT NULL
        ON CONFLICT (project_id, id) DO UPDATE
        SET ended_at = $step_ended_at, status = $step_status, step_details = $step_details,
            usage = $step_usage, last_error = $step_error
        WHERE steps.ended_at IS NULL
    ),
    message AS (
        INSERT INTO messages (project_id, run_id, thread_id, assistant_id, role, metadata,
            id, created_at, ended_at, status, content, attachments, incomplete_details)
        SELECT $project, $id, $thread_id, assistant_id, 'assistant', '{}', $message_id, $step_created_at,
            $step_ended_at, $message_status, $message_content, $message_attachments, $message_cut
        FROM run WHERE $message_id::text IS NOT NULL
        ON CONFLICT (project_id, id) DO UPDATE
        SET ended_at = $step_ended_at, status = $message_status, content = $message_content,
            attachments = $message_attachments, incomplete_details = $message_cut
        WHERE messages.ended_at IS NULL
    ),
    job AS (
        UPDATE pgqueuer
        SET execute_after = CASE run.status WHEN 'queued' THEN now() ELSE to_timestamp(expires_at) END
        FROM run WHERE id = job_id AND run.status IN ('queued', 'requires_action')
    )
    SELECT expires_at, metadata, CASE WHEN NOT $durable THEN set_config('synchronous_commit', 'off', true) END
    FROM run
"""
# asyncpg knows parameters only by number, and these are too many to count.
_NAMES = [*dict.fromkeys(re.findall(r"\$(\w+)", _WRITE_IF_OWNED))]
_NUMBERED = re.sub(r"\$(\w+)", lambda name: f"${_NAMES.index(name[1]) + 1}", _WRITE_IF_OWNED)
_in_order = itemgetter(*_NAMES)


async def write_if_owned(
    db: Executor,
    claim: Claim,
    run: Run,
    step: Step | None,
    message: Message | None,
    *,
    with_checkpoint: bool,
    durable: bool,
) -> Run | None:
    """Returns the run with what others have changed meanwhile. Repeating a write changes nothing.

    A write that is not `durable` is seen at once, but does not wait for the disk.
    """
    ended_at = run.completed_at or run.cancelled_at or run.failed_at or run.expires_at
    details = step and step.step_details
    values = {
        "project": claim.project,
        "epoch": claim.epoch,
        "usage": claim.spent,
        "usage_by_model": claim.spent_on or None,
        "id": run.id,
        "thread_id": run.thread_id,
        "status": run.status,
        "comes_after": [*_COMES_AFTER.get(run.status, ["in_progress"]), run.status],
        "started_at": run.started_at,
        "ended_at": ended_at if run.status in ENDED else None,
        "expires_at": run.expires_at,
        "required_action": run.required_action,
        "last_error": run.last_error,
        "incomplete_details": run.incomplete_details,
        "step_id": step and step.id,
        "step_created_at": step and step.created_at,
        "step_ended_at": step
        and (step.completed_at or step.cancelled_at or step.failed_at or step.expired_at),
        "step_type": step and step.type,
        "step_status": step and step.status,
        "step_details": details,
        "step_usage": step and step.usage,
        "step_error": step and step.last_error,
        "step_is_remembered": isinstance(details, ToolCalls) and bool(details.remembered),
        "message_id": message and message.id,
        "message_status": message and message.status,
        "message_content": message and message.content,
        "message_attachments": message and message.attachments,
        "message_cut": message and message.incomplete_details,
        "with_checkpoint": with_checkpoint,
        "durable": durable,
    }
    row = await db.fetchrow(_NUMBERED, *_in_order(values))
    return replace(run, expires_at=row["expires_at"], metadata=row["metadata"]) if row else None
