"""A thread's past as a model needs it: its messages, and the calls that led to them."""

from msgspec import Struct
from msgspec.json import Decoder

from locum.domain.runs import Claim, CodeCall, FunctionCall, ToolCalls
from locum.domain.threads import Part, Role
from locum.store.database import Executor
from locum.store.trace import decode_entry

NEWEST = 2**63 - 1
# A message may hold megabytes of images, so a page ends with the entry that reaches this size.
_PAGE_BYTES = 2**20


class Said(Struct):
    run_id: str | None
    role: Role
    content: list[Part]


class Called(Struct):
    run_id: str
    calls: list[FunctionCall]
    run_completed: bool
    # Made by this server, not by the client.
    is_ours: bool


_parts = Decoder(list[Part]).decode
_calls = Decoder(ToolCalls).decode

_MESSAGES = """
    SELECT seq, run_id, role, NULL::boolean AS run_completed, content AS body FROM messages
    WHERE thread_id = $2 AND project_id = $1 AND seq < $4 AND run_id IS DISTINCT FROM $3
    ORDER BY seq DESC LIMIT $5
"""
_FUNCTION_STEPS = """
    SELECT seq, run_id, NULL,
        (SELECT status = 'completed' FROM runs WHERE project_id = $1 AND id = run_id), step_details
    FROM steps
    WHERE thread_id = $2 AND project_id = $1 AND seq < $4 AND run_id <> $3
        AND calls_functions AND status = 'completed'
    ORDER BY seq DESC LIMIT $5
"""
_SERVER_CALLS = """
    SELECT revision, run_id, 'tool',
        (SELECT status = 'completed' FROM runs WHERE project_id = $1 AND id = run_id), entry
    FROM trace_entries WHERE remembered_in = $2 AND project_id = $1 AND revision < $4 AND run_id <> $3
    ORDER BY revision DESC LIMIT $5
"""
_PAGE = f"""
    SELECT run_id, role, run_completed, body::text, seq, total FROM (
        SELECT *, sum(pg_column_size(body)) OVER (ORDER BY seq DESC ROWS UNBOUNDED PRECEDING) AS total
        FROM ({{}} ORDER BY seq DESC LIMIT $5) entries
    ) sized WHERE total - pg_column_size(body) < {_PAGE_BYTES}
"""
_MESSAGES_ALONE = _PAGE.format(f"SELECT * FROM ({_MESSAGES}) messages")
_WITH_STEPS = _PAGE.format(f"({_MESSAGES}) UNION ALL ({_FUNCTION_STEPS})")
_WITH_SERVER_CALLS = _PAGE.format(f"({_MESSAGES}) UNION ALL ({_FUNCTION_STEPS}) UNION ALL ({_SERVER_CALLS})")


async def page(
    db: Executor, claim: Claim, before: int, limit: int, *, with_calls: bool
) -> tuple[list[Said | Called], int | None]:
    """Newest first, without what the claimed run itself has added; and where the next page starts."""
    query = _MESSAGES_ALONE
    if with_calls:
        query = _WITH_SERVER_CALLS if claim.run.server_tools else _WITH_STEPS
    rows = await db.fetch(query, claim.project, claim.run.thread_id, claim.run.id, before, limit)
    entries = [
        Said(run_id, role, _parts(body))
        if run_completed is None
        else _called(run_id, role, run_completed, body)
        for run_id, role, run_completed, body, _, _ in rows
    ]
    is_full = len(rows) == limit or (rows and rows[-1]["total"] >= _PAGE_BYTES)
    return entries, rows[-1]["seq"] if is_full else None


def _called(run_id: str, role: str | None, run_completed: bool, body: str) -> Called:
    if role:
        return Called(run_id, [decode_entry(body).as_function()], run_completed, is_ours=True)
    details = _calls(body)
    is_code = isinstance(details.tool_calls[0], CodeCall)
    return Called(run_id, details.remembered, run_completed, is_ours=is_code)
