"""A round's code, as a step of the run."""

from collections.abc import Sequence

from locum.agents.context import Output
from locum.agents.rounds import Call
from locum.domain.runs import CodeCall, CodeImage, CodeLogs, CodeOutcome
from locum.domain.threads import CitedFile
from locum.tools.code_interpreter import Session

_FILES_NAMED = 30
_SAVED = "\n[Saved {}. The user can download a file from a Markdown link to sandbox:PATH.]"


async def run_code(output: Output, session: Session, calls: Sequence[Call]) -> None:
    """One after another, since a cell may use what the one before it defined."""
    await output.begin_code([CodeCall(call.id, CodeOutcome(call.argument("code"))) for call in calls])
    for index, call in enumerate(calls):
        await _run_cell(output, session, index, call)
    output.end_code()


async def _run_cell(output: Output, session: Session, index: int, call: Call) -> None:
    cell = await session.run(
        call.argument("code"), lambda logs: output.add_code_output(index, CodeLogs(logs))
    )
    images = [CodeImage(CitedFile(file_id)) for file_id in cell.images]
    for image in images:
        output.add_code_output(index, image)
    outcome = CodeOutcome("", [CodeLogs(cell.logs), *images] if cell.logs else [*images])
    call.output = outcome.result + (
        _SAVED.format(", ".join([*cell.files][:_FILES_NAMED])) if cell.files else ""
    )
    call.images, call.files = cell.images, cell.files
