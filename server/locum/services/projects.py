"""What admins do to projects and keys, through the API or the command line."""

import re
from collections.abc import Mapping

from msgspec.structs import asdict

from locum.domain.common import Changes, narrowed
from locum.domain.errors import RequestError
from locum.domain.projects import (
    NAME_PATTERN,
    Key,
    NewKey,
    NewProject,
    Project,
    ProjectSettings,
    ProjectUpdate,
    upstream_purpose,
)
from locum.settings import Settings
from locum.settings_file import ENVIRONMENT_BACKEND
from locum.store import keys, projects
from locum.store.database import Database, Executor
from locum.vault import Vault

_FIT_FOR_A_HEADER = re.compile(r"[!-~]{1,4096}\Z")


class Projects:
    def __init__(self, db: Database, vault: Vault, settings: Settings) -> None:
        self._db = db
        self._vault = vault
        declared = settings.file.backends
        # Bedrock's client keeps its key in the process's environment, where all projects would share it.
        self._backends = [name for name, entry in declared.items() if entry.provider != "bedrock"]
        if settings.model_url or not declared:
            self._backends.insert(0, ENVIRONMENT_BACKEND)

    async def create(self, draft: NewProject) -> Project:
        if not re.match(NAME_PATTERN, draft.name):
            raise RequestError(
                "A project's name has up to 64 letters, digits, '.', '_' or '-', "
                "and begins with a letter or a digit.",
                param="name",
            )
        async with self._db.transaction() as tx:
            project = await projects.insert_if_new(tx, draft.name)
            if project is None:
                raise RequestError(f"A project named '{draft.name}' exists already.", param="name")
            await projects.update(tx, project, asdict(narrowed(draft, ProjectSettings)))
            return await self._with_upstream_keys(tx, project, draft.upstream_keys)

    async def update(self, name: str, changes: Changes[ProjectUpdate]) -> Project:
        values = changes.fields()
        values.pop("upstream_keys", None)
        async with self._db.transaction() as tx:
            project = await projects.id_of(tx, name)
            await projects.update(tx, project, values)
            upstream = changes.values.upstream_keys
            if "upstream_keys" in changes.cleared:
                upstream = dict.fromkeys((await projects.get(tx, project)).upstream_keys)
            return await self._with_upstream_keys(tx, project, upstream)

    async def create_key(self, draft: NewKey, unless_named: int) -> Key:
        if draft.may_inspect and draft.role not in ("member", "admin"):
            raise RequestError(f"A {draft.role} key cannot have the right to inspect.", param="may_inspect")
        if draft.project and draft.role in ("gateway", "metrics"):
            raise RequestError(f"A {draft.role} key cannot be limited to one project.", param="project")
        project = unless_named if draft.project is None else await projects.id_of(self._db, draft.project)
        return await keys.insert(self._db, project, draft)

    async def list_keys(self, project_name: str | None) -> list[Key]:
        return await keys.every(
            self._db, await projects.id_of(self._db, project_name) if project_name else None
        )

    async def _with_upstream_keys(
        self, tx: Executor, project: int, given: Mapping[str, str | None]
    ) -> Project:
        held = (await projects.get(tx, project)).upstream_keys
        for backend, key in given.items():
            if key is None and backend in held:
                await projects.delete_upstream_key(tx, project, backend)
            elif backend not in self._backends:
                raise RequestError(
                    f"{backend[:100]!r} is not a back end that takes a project's own key. "
                    f"Those are: {', '.join(self._backends) or 'none'}.",
                    param="upstream_keys",
                )
            elif key is not None:
                await projects.put_upstream_key(tx, project, backend, self._sealed(project, backend, key))
        return await projects.get(tx, project)

    def _sealed(self, project: int, backend: str, key: str) -> bytes:
        if not _FIT_FOR_A_HEADER.match(key):
            raise RequestError(
                "An upstream key has 1 to 4,096 printable ASCII characters, and no spaces.",
                param="upstream_keys",
            )
        return self._vault.seal(key, upstream_purpose(project, backend))
