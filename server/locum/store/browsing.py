"""Finding threads. It uses no index of texts, which every turn would have to pay for."""

from msgspec import Struct
from msgspec.json import encode

from locum.domain.browsing import NamedStoreFile, ThreadSearch, ThreadSummary
from locum.domain.common import Page, PageQuery
from locum.domain.errors import RequestError
from locum.store import store_files, threads
from locum.store.database import Executor, load
from locum.store.table import Table

THREADS_A_SEARCH = 2000


class _Thread(Struct):
    id: str


_thread_ids = Table(threads.table.name, _Thread, threads.table.noun, "id")

named_store_files = Table(
    "store_files JOIN (SELECT project_id, id, filename, bytes FROM files) AS file USING (project_id, id)",
    NamedStoreFile,
    "file",
    f"{store_files.table.columns}, filename, bytes",
    unique_in="vector_store_id",
)


def _readable(column: str) -> str:
    """Postgres reads no JSON that has a NUL. An escaped backslash is matched so as to step over it."""
    return rf"regexp_replace({column}::text, '(\\\\)|\\u0000', '\1', 'g')::jsonb"


_OF_THREAD = "project_id = $1 AND thread_id = t.id"
_TEXTS = f"{_readable('content')}, '$[*].text.value'"
# $3 is the text, and $4 the text as it stands inside JSON, which rules out most messages unparsed.
_SUMMARIES = f"""
    WITH found AS (
        SELECT t.id, t.created_at, t.metadata, place
        FROM unnest($2::text[]) WITH ORDINALITY AS wanted (id, place), LATERAL (
            SELECT * FROM threads t WHERE project_id = $1 AND id = wanted.id AND (
                $3 = '' OR starts_with(id, $3)
                OR id = (SELECT thread_id FROM runs WHERE project_id = $1 AND id = $3)
                OR id = (SELECT thread_id FROM messages WHERE project_id = $1 AND id = $3)
                OR EXISTS (
                    SELECT FROM jsonb_each_text({_readable("metadata")})
                    WHERE strpos(lower(key || '=' || value), lower($3)) > 0
                )
                OR EXISTS (
                    SELECT FROM messages, jsonb_path_query({_TEXTS}) AS part
                    WHERE {_OF_THREAD} AND strpos(lower(content::text), lower($4)) > 0
                        AND strpos(lower(part #>> '{{}}'), lower($3)) > 0
                    OFFSET 0
                )
            ) OFFSET 0
        ) t
        ORDER BY place LIMIT $5
    )
    SELECT id, created_at, metadata,
        coalesce((
            SELECT left(jsonb_path_query_first({_TEXTS}) #>> '{{}}', 200)
            FROM (SELECT content FROM messages WHERE {_OF_THREAD} ORDER BY seq LIMIT 1) AS first
        ), '') AS preview,
        (SELECT count(*) FROM messages WHERE {_OF_THREAD}) AS message_count,
        (
            SELECT json_build_object('id', id, 'assistant_id', assistant_id, 'status', status)
            FROM runs WHERE {_OF_THREAD} ORDER BY seq DESC LIMIT 1
        ) AS last_run
    FROM found t ORDER BY place
"""


async def find_threads(db: Executor, project: int, search: ThreadSearch) -> Page[ThreadSummary]:
    """One call reads a bounded stretch of threads, so a page may be short and still have more after it."""
    if search.before:
        raise RequestError("This list is paged with 'after' only.", param="before", code="invalid_value")
    wanted = search.query.strip()
    text, escaped = wanted.replace("\0", ""), encode(wanted)[1:-1].decode()
    size = THREADS_A_SEARCH if text else search.limit
    stretch = await _thread_ids.page(db, project, PageQuery(size, search.order, search.after))
    ids = [thread.id for thread in stretch.data]
    rows = await db.fetch(_SUMMARIES, project, ids, text, escaped, search.limit + 1)
    data = [load(row, ThreadSummary) for row in rows[: search.limit]]
    first_id = data[0].id if data else None
    if len(rows) > search.limit:
        return Page(data, first_id, data[-1].id, has_more=True)
    return Page(data, first_id, stretch.last_id, stretch.has_more)
