"""Usage by day, project and model."""

import csv
import io
from datetime import UTC, date, datetime

from litestar import Response, get
from msgspec.structs import astuple

from locum.api.call import Call
from locum.domain.errors import RequestError
from locum.domain.usage import DailyUsage, UsageQuery, UsageReport
from locum.store import usage

_DEFAULT_DAYS = 30


@get("/locum/usage")
async def get_usage(request: Call) -> Response[UsageReport | str]:
    query, caller = request.options(UsageQuery), request.auth
    last = query.last or datetime.now(UTC).date()
    first = query.first or date.fromordinal(max(last.toordinal() - _DEFAULT_DAYS + 1, 1))
    if first > last:
        raise RequestError(f"'from' ({first}) is after 'to' ({last}).", param="from", code="invalid_value")
    project = None if caller.is_admin else caller.project
    if query.project:
        project = await usage.project_named(request.db, query.project, only=project)
    rows = await usage.by_day(request.db, project, first, last)
    if query.format == "json":
        return Response(UsageReport(first, last, rows))
    download = {"content-disposition": f'attachment; filename="usage-{first}-{last}.csv"'}
    return Response(as_csv(rows), media_type="text/csv", headers=download)


def as_csv(rows: list[DailyUsage]) -> str:
    text = io.StringIO()
    # Without the mark, Excel reads the file in the machine's own encoding.
    text.write("\ufeff")
    csv.writer(text).writerow(DailyUsage.__struct_fields__)
    # Quoted, because a spreadsheet may split at semicolons or tabs too.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in astuple(row)] for row in rows
    )
    return text.getvalue()


def _inert(name: str) -> str:
    """A spreadsheet would run a name that begins like a formula, and change one that reads as a number."""
    return name if name[:1].isalpha() else f"'{name}"


ROUTES = [get_usage]
