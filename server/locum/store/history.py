"""A thread's past as a model needs it: its messages, and the tool calls that led to them."""

from msgspec import Struct
from msgspec.json import Decoder

from locum.domain.runs import Claim, ToolCalls
from locum.domain.threads import Part, Role
from locum.store.database import Executor

NEWEST = 2**63 - 1


class Said(Struct):
    seq: int
    run_id: str | None
    role: Role
    content: list[Part]


class Called(Struct):
    seq: int
    run_id: str
    details: ToolCalls


_parts = Decoder(list[Part]).decode
_calls = Decoder(ToolCalls).decode

_BEFORE = """
    (SELECT seq, run_id, role, content::text FROM messages
     WHERE thread_id = $2 AND project_id = $1 AND seq < $4 AND run_id IS DISTINCT FROM $3
     ORDER BY seq DESC LIMIT $5)
    UNION ALL
    (SELECT seq, run_id, NULL, step_details::text FROM steps
     WHERE thread_id = $2 AND project_id = $1 AND seq < $4 AND run_id <> $3
        AND type = 'tool_calls' AND status = 'completed'
     ORDER BY seq DESC LIMIT $5)
    ORDER BY seq DESC LIMIT $5
"""


async def before(db: Executor, claim: Claim, position: int, limit: int) -> list[Said | Called]:
    """Newest first, and without what the claimed run itself has added."""
    rows = await db.fetch(_BEFORE, claim.project, claim.run.thread_id, claim.run.id, position, limit)
    return [
        Said(seq, run_id, role, _parts(body))
        if role
        else Called(seq, run_id, _calls(body))
        for seq, run_id, role, body in rows
    ]
