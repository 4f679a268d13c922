"""Each tool of an MCP server becomes one of ours."""

from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import msgspec
from mcp import Client, MCPError, types
from mcp.shared.exceptions import SessionNotFoundError

from locum.domain.errors import LocumError
from locum.domain.server_tools import McpConfig
from locum.domain.tools import Function
from locum.outbound.credentials import Credentials, Redactor
from locum.outbound.fetch import Fetcher
from locum.settings_file import McpEntry
from locum.tools.mcp.connecting import local, remote, secrets_of
from locum.tools.mcp.sessions import Connect, Sessions
from locum.tools.naming import chosen
from locum.tools.server_tool import ServerTool, ToolFailed, ToolResult, redacting

T = TypeVar("T")

MAX_CONNECTIONS = 512
MAX_PROCESSES = 16
_MAX_PAGES = 100


@dataclass(frozen=True)
class Listed:
    name: str
    function: Function
    is_read_only: bool


@dataclass(frozen=True)
class McpServer:
    """A server as one thread sees it. A session may hold state, so threads do not share one."""

    sessions: Sessions
    session_key: Hashable
    connect: Connect
    redact: Redactor

    async def listing(self) -> list[Listed]:
        with redacting(self.redact):
            tools = await self._ask(_all_tools)
        return [
            Listed(
                tool.name,
                Function(
                    name=self.redact(tool.name),
                    description=self.redact(tool.description or tool.title),
                    parameters=self.redact({"properties": {}, **tool.input_schema}),
                ),
                is_read_only=bool(tool.annotations and tool.annotations.read_only_hint),
            )
            for tool in tools
        ]

    def tools(self, listing: Sequence[Listed], operations: Sequence[str] | None) -> list[ServerTool]:
        wanted = chosen([each.function.name for each in listing], operations)
        return [
            ServerTool(each.function, partial(self._call, each), not each.is_read_only)
            for each in listing
            if each.function.name in wanted
        ]

    async def _call(self, tool: Listed, arguments: dict[str, Any]) -> ToolResult:
        with redacting(self.redact, may_have_acted=not tool.is_read_only):
            result = await self._ask(lambda client: client.call_tool(tool.name, arguments))
            data = self.redact(result.structured_content)
        text = self.redact("\n".join(map(_text_of, result.content)))
        text = text or ("Done, with no content." if data is None else msgspec.json.encode(data).decode())
        if result.is_error:
            raise ToolFailed(text if result.content or data else "The tool failed, and gave no reason.")
        return ToolResult(text, text if data is None else data)

    async def _ask(self, question: Callable[[Client], Awaitable[T]]) -> T:
        async def attempt() -> T:
            async with self.sessions.client(self.session_key, self.connect) as client:
                return await question(client)

        try:
            try:
                return await attempt()
            except SessionNotFoundError:
                # The server has forgotten the session, and so has not acted on the request.
                return await attempt()
        except Exception as error:
            raise ToolFailed(_explained(error)) from None


class McpServers:
    def __init__(self, fetcher: Fetcher, commands: Mapping[str, McpEntry]) -> None:
        self._fetcher = fetcher
        self._commands = commands
        self._connections, self._processes = Sessions(MAX_CONNECTIONS), Sessions(MAX_PROCESSES)

    def server(self, config: McpConfig, credentials: Credentials, session_key: Hashable) -> McpServer:
        if config.url:
            connect = partial(remote, self._fetcher, config.url, credentials)
            return McpServer(self._connections, session_key, connect, credentials.redact)
        entry = self._commands[config.name or ""]
        redact = Redactor(secrets_of(entry).values())
        return McpServer(self._processes, session_key, partial(local, entry), redact)

    async def close(self) -> None:
        await self._connections.close()
        await self._processes.close()


async def _all_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise ToolFailed(f"The MCP server's list of tools has more than {_MAX_PAGES} pages.")


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return f"[{block.type}, which cannot be shown]"


def _explained(error: BaseException) -> str:
    """The SDK wraps failures in groups and in errors of its own."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, LocumError):
            return str(cause)
        cause = cause.__cause__
    if isinstance(error, MCPError):
        return f"The request to the MCP server failed: {str(error).rstrip('.')}."
    if isinstance(error, OSError):
        return f"The MCP server's command could not be started: {error.strerror}."
    # Other errors quote shortened input, where a part of a credential would not be recognised.
    return f"The server does not answer as an MCP server should ({type(error).__name__})."
