from msgspec.structs import replace

from locum.domain.assistants import Assistant, AssistantSettings
from locum.domain.common import Changes, narrowed
from locum.domain.errors import RequestError
from locum.domain.tools import CodeInterpreterTool, check_tools
from locum.models.catalog import Catalog
from locum.services.resources import Resources
from locum.store import assistants
from locum.store.database import Database


class Assistants:
    def __init__(self, db: Database, models: Catalog, resources: Resources) -> None:
        self._db = db
        self._models = models
        self._resources = resources

    async def create(self, project: int, settings: AssistantSettings) -> Assistant:
        if not settings.model:
            raise RequestError.missing("model")
        await self._check(project, settings)
        async with self._db.atomically(several=settings.tool_resources.names_any) as db:
            settings.tool_resources = await self._resources.settle(db, project, settings.tool_resources)
            return await assistants.insert(db, project, _normalised(settings))

    async def update(self, project: int, id: str, changes: Changes[AssistantSettings]) -> Assistant:
        await self._check(project, changes.values)
        async with self._db.transaction() as transaction:
            current = await assistants.table.get(transaction, project, id, lock=True)
            settings = replace(narrowed(current, AssistantSettings), **changes.fields())
            settings.model = settings.model or current.model
            if "tool_resources" in changes.given:
                given = await self._resources.settle(transaction, project, settings.tool_resources)
                settings.tool_resources = current.tool_resources.replacing(given)
            return await assistants.table.update(
                transaction, project, id, {"settings": _normalised(settings)}
            )

    async def _check(self, project: int, settings: AssistantSettings) -> None:
        check_tools(settings.tools)
        if settings.model:
            await self._models.check(settings.model, project)


def _normalised(settings: AssistantSettings) -> AssistantSettings:
    if any(isinstance(tool, CodeInterpreterTool) for tool in settings.tools):
        return replace(settings, tool_resources=settings.tool_resources.showing_code_files())
    return settings
