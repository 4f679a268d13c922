"""The SDK's transports: HTTP through the guard, or an operator's command."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from locum.outbound.credentials import Credentials
from locum.outbound.fetch import Fetcher
from locum.outbound.httpx_transport import GuardedTransport
from locum.settings_file import McpEntry
from locum.tools.server_tool import MAX_ANSWER_BYTES, ToolFailed

# The SDK logs what servers send, and that may hold credentials. Failures reach the run's trace instead.
for _name in ("mcp", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)

_LOCUM = Implementation(name="locum", version=version("locum"))


@asynccontextmanager
async def remote(fetcher: Fetcher, url: str, credentials: Credentials) -> AsyncIterator[Client]:
    def http(*_: object, **__: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            transport=GuardedTransport(fetcher, credentials, MAX_ANSWER_BYTES),
            trust_env=False,
            event_hooks={"response": [_check_admitted]},
        )

    address = fetcher.check(url)
    if address.path.rstrip("/").endswith("/sse"):
        older = sse_client(str(address), httpx_client_factory=http, max_sse_event_size=MAX_ANSWER_BYTES)
        async with _client(older, mode="legacy") as client:
            yield client
    else:
        async with http() as session:
            transport = streamable_http_client(
                str(address),
                http_client=session,
                max_sse_event_size=MAX_ANSWER_BYTES,
                keep_open_on_network_error=True,
            )
            async with _client(transport) as client:
                yield client


@asynccontextmanager
async def local(entry: McpEntry) -> AsyncIterator[Client]:
    """Of the server's environment, the command gets only the basics, such as PATH, and its `secret_env`."""
    program, *arguments = entry.command
    parameters = StdioServerParameters(command=program, args=arguments, env=entry.env | secrets_of(entry))
    with Path(os.devnull).open("w") as nowhere:  # noqa: ASYNC230 - no disk is involved
        async with _client(stdio_client(parameters, nowhere)) as client:
            yield client


def secrets_of(entry: McpEntry) -> dict[str, str]:
    return {name: os.environ[name] for name in entry.secret_env}


def _client(transport: Transport, mode: str = "auto") -> Client:
    # A result that fails its own schema is still the result of a call that took place.
    return Client(transport, mode=mode, client_info=_LOCUM, cache=None, validate_tool_results=False)


async def _check_admitted(response: httpx2.Response) -> None:
    """The SDK's own error would not name the status."""
    if response.status_code in (401, 403):
        refusal = ToolFailed(f"The MCP server answered with status {response.status_code}. Check 'headers'.")
        raise httpx2.ConnectError(str(refusal)) from refusal
