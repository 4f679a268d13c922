from msgspec import UNSET
from msgspec.structs import replace

from locum.domain.assistants import Assistant, AssistantSettings
from locum.domain.common import Changes, narrowed
from locum.domain.errors import RequestError
from locum.domain.tools import CodeInterpreterTool, check_tools
from locum.models.catalog import Catalog
from locum.services.flows import Flows
from locum.services.resources import Resources
from locum.store import assistants, credentials
from locum.store.credentials import Sealed
from locum.store.database import Database
from locum.tools.toolbox import Toolbox


class Assistants:
    def __init__(
        self, db: Database, models: Catalog, resources: Resources, toolbox: Toolbox, flows: Flows
    ) -> None:
        self._flows = flows
        self._db = db
        self._models = models
        self._resources = resources
        self._toolbox = toolbox

    async def create(self, project: int, settings: AssistantSettings) -> Assistant:
        if not settings.model:
            raise RequestError.missing("model")
        await self._check(project, settings)
        sealed = await self._settle_extension(project, settings, None)
        async with self._db.atomically(several=settings.tool_resources.names_any or bool(sealed)) as db:
            settings.tool_resources = await self._resources.settle(db, project, settings.tool_resources)
            assistant = await assistants.insert(db, project, _normalised(settings))
            if sealed:
                await credentials.replace(db, project, assistant.id, sealed)
            return assistant

    async def update(self, project: int, id: str, changes: Changes[AssistantSettings]) -> Assistant:
        await self._check(project, changes.values)
        sealed = await self._settle_extension(project, changes.values, id)
        async with self._db.transaction() as transaction:
            current = await assistants.table.get(transaction, project, id, lock=True)
            settings = replace(narrowed(current, AssistantSettings), **changes.fields())
            settings.model = settings.model or current.model
            if "tool_resources" in changes.given:
                given = await self._resources.settle(transaction, project, settings.tool_resources)
                settings.tool_resources = current.tool_resources.replacing(given)
            if changes.values.locum:
                settings.locum = changes.values.locum.over(current.locum)
            if sealed is not None or "locum" in changes.cleared:
                await credentials.replace(transaction, project, id, sealed or {})
            return await assistants.table.update(
                transaction, project, id, {"settings": _normalised(settings)}
            )

    async def _check(self, project: int, settings: AssistantSettings) -> None:
        check_tools(settings.tools)
        if settings.model:
            await self._models.check(settings.model, project)

    async def _settle_extension(
        self, project: int, settings: AssistantSettings, id: str | None
    ) -> Sealed | None:
        """Checks `locum`. If it has tools, takes their credentials out of it and returns them sealed."""
        if not (given := settings.locum):
            return None
        old = (await assistants.table.get(self._db, project, id)).locum if id else UNSET
        if (merged := given.over(old)).architecture == "flow":
            await self._flows.check_named(project, merged)
        if given.tools is UNSET:
            return None
        saved = await credentials.read(self._db, project, id) if id else {}
        tools, sealed = await self._toolbox.settle(project, given.tools, (old and old.tools) or (), saved)
        settings.locum = replace(given, tools=tools)
        return sealed


def _normalised(settings: AssistantSettings) -> AssistantSettings:
    if any(isinstance(tool, CodeInterpreterTool) for tool in settings.tools):
        return replace(settings, tool_resources=settings.tool_resources.showing_code_files())
    return settings
