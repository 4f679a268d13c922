from locum.domain.runs import Step
from locum.store.table import Table

table = Table(
    "steps",
    Step,
    "run step",
    """id, created_at, run_id, assistant_id, thread_id, type, status, last_error, step_details,
    CASE WHEN ended_at IS NOT NULL THEN usage END AS usage,
    CASE WHEN ended_at IS NULL THEN
        (SELECT expires_at FROM runs WHERE project_id = steps.project_id AND id = steps.run_id)
    END AS expires_at,
    CASE status WHEN 'completed' THEN ended_at END AS completed_at,
    CASE status WHEN 'cancelled' THEN ended_at END AS cancelled_at,
    CASE status WHEN 'failed' THEN ended_at END AS failed_at,
    CASE status WHEN 'expired' THEN ended_at END AS expired_at""",
)
