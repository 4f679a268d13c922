"""Usage. A trigger records each run as it ends, and upkeep adds the records up by day."""

from datetime import date

from locum.domain.common import Usage
from locum.domain.errors import NotFound
from locum.domain.usage import DailyUsage
from locum.store.database import Executor

_COUNTS = (
    "runs",
    "chat_completions",
    "prompt_tokens",
    "completion_tokens",
    "cached_tokens",
    "reasoning_tokens",
)
_SUMS = ", ".join(f"sum({name}) AS {name}" for name in _COUNTS)
_BATCH = 20_000


async def record_chat_completion(db: Executor, project: int, model: str, usage: Usage) -> None:
    query = "INSERT INTO usage_records (project_id, is_run, by_model) VALUES ($1, false, $2)"
    await db.execute(query, project, {model: usage})


# One statement, so a report sees each record either here or there.
_ADD_UP = f"""
    WITH taken AS (
        DELETE FROM usage_records
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM usage_records LIMIT {_BATCH} FOR UPDATE SKIP LOCKED))
        RETURNING *
    ),
    added AS (
        INSERT INTO usage_days AS days (project_id, day, model, {", ".join(_COUNTS)})
        SELECT project_id, day, model, {_SUMS}
        FROM taken JOIN projects ON projects.id = project_id, usage_lines(is_run, by_model)
        GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        ON CONFLICT (day, project_id, model) DO UPDATE
        SET {", ".join(f"{name} = days.{name} + excluded.{name}" for name in _COUNTS)}
    )
    SELECT count(*) FROM taken
"""


async def add_up(db: Executor) -> None:
    while await db.fetchval(_ADD_UP) == _BATCH:
        pass


_REPORT = f"""
    SELECT day, projects.name AS project, model, {_SUMS},
        sum(prompt_tokens + completion_tokens) AS total_tokens
    FROM (
        SELECT project_id, day, model, {", ".join(_COUNTS)} FROM usage_days
        UNION ALL
        SELECT project_id, day, lines.* FROM usage_records, usage_lines(is_run, by_model) lines
    ) usage JOIN projects ON projects.id = project_id
    WHERE day BETWEEN $2 AND $3 AND ($1::integer IS NULL OR project_id = $1)
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
"""


async def by_day(db: Executor, project: int | None, first: date, last: date) -> list[DailyUsage]:
    """A `project` of None stands for all."""
    return [
        DailyUsage(
            row["day"],
            row["project"],
            row["model"],
            **{name: int(row[name]) for name in (*_COUNTS, "total_tokens")},
        )
        for row in await db.fetch(_REPORT, project, first, last)
    ]


async def project_named(db: Executor, name: str, *, only: int | None) -> int:
    query = "SELECT id FROM projects WHERE name = $1 AND ($2::integer IS NULL OR id = $2)"
    project: int | None = await db.fetchval(query, name, only)
    if project is None:
        raise NotFound(f"No project found with name '{name}'.", param="project")
    return project
