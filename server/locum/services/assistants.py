from collections.abc import Sequence

from msgspec.structs import replace

from locum.domain.assistants import Assistant, AssistantSettings
from locum.domain.common import Changes, narrowed
from locum.domain.errors import RequestError
from locum.domain.server_tools import ToolConfig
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
        sealed = await self._settle_tools(project, settings, None)
        async with self._db.atomically(several=settings.tool_resources.names_any or bool(sealed)) as db:
            settings.tool_resources = await self._resources.settle(db, project, settings.tool_resources)
            assistant = await assistants.insert(db, project, _normalised(settings))
            if sealed:
                await credentials.replace(db, project, assistant.id, sealed)
            return assistant

    async def update(self, project: int, id: str, changes: Changes[AssistantSettings]) -> Assistant:
        await self._check(project, changes.values)
        sealed = await self._settle_tools(project, changes.values, id)
        async with self._db.transaction() as transaction:
            current = await assistants.table.get(transaction, project, id, lock=True)
            settings = replace(narrowed(current, AssistantSettings), **changes.fields())
            settings.model = settings.model or current.model
            if "tool_resources" in changes.given:
                given = await self._resources.settle(transaction, project, settings.tool_resources)
                settings.tool_resources = current.tool_resources.replacing(given)
            if "locum" in changes.fields():
                await credentials.replace(transaction, project, id, sealed)
            return await assistants.table.update(
                transaction, project, id, {"settings": _normalised(settings)}
            )

    async def _check(self, project: int, settings: AssistantSettings) -> None:
        check_tools(settings.tools)
        if settings.model:
            await self._models.check(settings.model, project)
        if settings.locum and settings.locum.architecture == "flow":
            await self._flows.check_named(project, settings.locum)

    async def _settle_tools(self, project: int, settings: AssistantSettings, id: str | None) -> Sealed:
        """Takes the credentials out of `settings`, and returns them sealed."""
        if not settings.locum or not settings.locum.tools:
            return {}
        old: Sequence[ToolConfig] = ()
        saved: Sealed = {}
        if id is not None:
            current = await assistants.table.get(self._db, project, id)
            old = (current.locum and current.locum.tools) or ()
            saved = await credentials.read(self._db, project, id)
        tools, sealed = await self._toolbox.settle(project, settings.locum.tools, old, saved)
        settings.locum = replace(settings.locum, tools=tools)
        return sealed


def _normalised(settings: AssistantSettings) -> AssistantSettings:
    if any(isinstance(tool, CodeInterpreterTool) for tool in settings.tools):
        return replace(settings, tool_resources=settings.tool_resources.showing_code_files())
    return settings
