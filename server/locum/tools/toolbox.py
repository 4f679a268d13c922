"""Turns what `locum.tools` holds into tools that can be called."""

import asyncio
import hashlib
import importlib
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from cachetools import TTLCache
from yarl import URL

from locum.domain.errors import LocumError, RunFailed
from locum.domain.projects import Profile
from locum.domain.runs import Claim
from locum.domain.server_tools import (
    McpConfig,
    OpenApiConfig,
    ServiceConfig,
    ToolConfig,
    WebFetchConfig,
    WebSearchConfig,
    invalid_tool,
)
from locum.domain.tools import FunctionTool
from locum.outbound.credentials import NO_CREDENTIALS, Credentials
from locum.outbound.fetch import Fetcher
from locum.settings import Settings
from locum.store import credentials as credential_store
from locum.store.credentials import Sealed
from locum.store.database import Database
from locum.tools.keyring import Keyring, hidden
from locum.tools.naming import named, take_name
from locum.tools.openapi.tools import address_of, openapi_tools
from locum.tools.search.tools import Searches
from locum.tools.server_tool import ServerTool, ToolFailed
from locum.tools.web_fetch import WebFetch
from locum.vault import Vault

if TYPE_CHECKING:
    from locum.tools.mcp.tools import McpServers

T = TypeVar("T")

LISTING_SECONDS = 30
CACHE_SECONDS = 60
_FALLBACK_SECONDS = 3600
_BUILT_IN_NAMES = ("file_search", "code_interpreter")


class Toolbox:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        fetcher: Fetcher,
        vault: Vault,
        profile: Callable[[int], Profile],
    ) -> None:
        self.seconds = settings.tool_timeout
        self._commands = settings.file.mcp
        self._db = db
        self._fetcher = fetcher
        self._vault = vault
        self._profile = profile
        self._searches = Searches(settings)
        self._pages = WebFetch(fetcher)
        self._mcp: McpServers | None = None
        self._cache: TTLCache[bytes, asyncio.Task[Any]] = TTLCache(256, CACHE_SECONDS)
        self._last_good: TTLCache[bytes, Any] = TTLCache(256, _FALLBACK_SECONDS)

    def is_available(self, config: ToolConfig, project: int) -> bool:
        """Whether the operator has set up what it needs."""
        if isinstance(config, McpConfig) and config.name is not None:
            entry = self._commands.get(config.name)
            return entry is not None and entry.serves(self._profile(project).name)
        return not isinstance(config, WebSearchConfig) or self._searches.has_web_search

    async def tools(self, claim: Claim, configs: Sequence[ToolConfig]) -> list[ServerTool]:
        """Names are unique, and never those of the run's own functions."""
        project, run = claim.project, claim.run
        sealed: Sealed = {}
        if any(isinstance(config, ServiceConfig) for config in configs):
            sealed = await credential_store.read(self._db, project, run.assistant_id)
        keyring = Keyring(self._vault, project, sealed)

        async def listed(at: int, config: ToolConfig) -> list[ServerTool]:
            try:
                return await self._tools_of(config, keyring, project, run.thread_id)
            except LocumError as error:
                kind = config.__struct_config__.tag
                raise RunFailed(f"The {kind} tool at tools[{at}] cannot be used. {error}") from None

        lists = await asyncio.gather(*(listed(at, config) for at, config in enumerate(configs)))
        taken = {*_BUILT_IN_NAMES, *(t.function.name for t in run.tools if isinstance(t, FunctionTool))}
        return [_renamed(tool, take_name(tool.function.name, taken)) for tools in lists for tool in tools]

    async def settle(
        self, project: int, configs: Sequence[ToolConfig], old: Sequence[ToolConfig], sealed: Sealed
    ) -> tuple[list[ToolConfig], Sealed]:
        """The configs and credentials to store in place of the `old` and `sealed` ones.

        Whatever has changed is tried out, so call it outside transactions.
        """
        before, after = Keyring(self._vault, project, sealed), Keyring(self._vault, project, {})
        for at, config in enumerate(configs):
            if isinstance(config, ServiceConfig) and config.secrets:
                with _refusing(at):
                    address = await self._address(config)
                    after.add(address, before.credentials(config, address))
        for at, config in enumerate(configs):
            if config not in old:
                with _refusing(at):
                    await self._tools_of(config, after, project, thread_id="")
        return [hidden(config) for config in configs], after.sealed

    async def close(self) -> None:
        for task in self._cache.values():
            task.cancel()
        await asyncio.gather(
            self._searches.close(), self._pages.close(), *([self._mcp.close()] if self._mcp else [])
        )

    async def _tools_of(
        self, config: ToolConfig, keyring: Keyring, project: int, thread_id: str
    ) -> list[ServerTool]:
        """They still have the names that their service gave them."""
        if isinstance(config, OpenApiConfig):
            secret = keyring.credentials(config, await self._address(config))
            tools = await self._cached(
                partial(openapi_tools, self._fetcher, config, secret),
                project,
                hidden(config),
                *_identity(secret),
            )
        elif isinstance(config, McpConfig):
            tools = await self._mcp_tools(config, keyring, project, thread_id)
        elif isinstance(config, WebFetchConfig):
            tools = [self._pages.tool(config)]
        else:
            tools = [self._searches.tool(config)]
        names, wanted = [tool.function.name for tool in tools], config.require_approval
        guarded = names if wanted is True else named(names, wanted or (), "require_approval")
        return [replace(tool, needs_approval=tool.function.name in guarded) for tool in tools]

    async def _mcp_tools(
        self, config: McpConfig, keyring: Keyring, project: int, thread_id: str
    ) -> list[ServerTool]:
        if not self.is_available(config, project):
            raise ToolFailed(
                f"The server's locum.toml has no [mcp.{config.name}] with this project in 'projects'."
            )
        secret = keyring.credentials(config, await self._address(config)) if config.url else NO_CREDENTIALS
        if self._mcp is None:
            # The SDK takes a second and tens of megabytes to import.
            module = await asyncio.to_thread(importlib.import_module, "locum.tools.mcp.tools")
            self._mcp = self._mcp or module.McpServers(self._fetcher, self._commands)
        identity = _digest(project, config.url, config.name, *_identity(secret))
        server = self._mcp.server(config, secret, session_key=(identity, thread_id))
        return server.tools(await self._cached(server.listing, identity), config.operations)

    async def _address(self, config: ServiceConfig) -> URL:
        """Where calls go, as far as the config itself says. Credentials are bound to its origin."""
        if isinstance(config, OpenApiConfig):
            text = config.server_url or config.url or await self._cached(partial(address_of, config), config)
        else:
            text = config.url or ""
        for url in filter(None, (config.url, text)):
            address = self._fetcher.check(url)
            if address.user or address.password:
                raise ToolFailed("A URL is shown to clients, so it cannot hold a password. Use 'headers'.")
        return address

    async def _cached(self, work: Callable[[], Coroutine[Any, Any, T]], *identity: object) -> T:
        """Runs that ask at the same time share one answer. A failure is not kept."""
        key = _digest(*identity)
        task = self._cache.get(key)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._cache[key] = asyncio.create_task(self._refreshed(key, work))
            # Everyone who asked may be gone by the time that it fails.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        result: T = await asyncio.shield(task)
        return result

    async def _refreshed(self, key: bytes, work: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        """A service that has just gone down should fail its calls, not every run that is offered them."""
        try:
            self._last_good[key] = await _in_time(work)
        except LocumError:
            if key not in self._last_good:
                raise
        return self._last_good[key]


async def _in_time(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    try:
        async with asyncio.timeout(LISTING_SECONDS):
            return await work()
    except TimeoutError:
        raise ToolFailed(f"Listing its operations took more than {LISTING_SECONDS} seconds.") from None


def _identity(credentials: Credentials) -> tuple[object, ...]:
    return credentials.headers, credentials.query


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(msgspec.json.encode(parts)).digest()


@contextmanager
def _refusing(at: int) -> Iterator[None]:
    try:
        yield
    except LocumError as error:
        raise invalid_tool(f"locum.tools[{at}]", error) from None


def _renamed(tool: ServerTool, name: str) -> ServerTool:
    return replace(tool, function=msgspec.structs.replace(tool.function, name=name))
