"""Reaches the API: at a given address, at the server that has the data folder, or inside this process."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2
import psutil
from msgspec.structs import replace
from openai import AsyncOpenAI

from locum.domain.errors import SetupError
from locum.domain.ids import new_id
from locum.embedded.data_folder import claim_data_folder
from locum.embedded.postgres import embedded_postgres
from locum.settings import Settings
from locum.store.migrate import migrate

# Enough to sit out a restart of the server.
_RETRIES = 6
_NOWHERE = "http://locum.invalid/v1"


@asynccontextmanager
async def connected(settings: Settings, url: str | None) -> AsyncIterator[AsyncOpenAI]:
    async with AsyncExitStack() as stack:
        if url:
            if not settings.api_key:
                raise SetupError("Set LOCUM_API_KEY to the key of the server at --url.")
            client = client_at(url, settings.api_key, httpx2.AsyncClient())
        elif not settings.database_url and (found := _address_of_server(settings.data_folder)):
            key = settings.api_key or _kept_key(settings.data_folder)
            client = client_at(found, key, httpx2.AsyncClient(trust_env=False))
        else:
            client = await _client_of_own_server(settings, stack)
        yield await stack.enter_async_context(client)


def client_at(url: str, key: str, http: httpx2.AsyncClient) -> AsyncOpenAI:
    address = url.rstrip("/").removesuffix("/v1") + "/v1"
    return AsyncOpenAI(base_url=address, api_key=key, max_retries=_RETRIES, http_client=http)


def _address_of_server(data_folder: Path) -> str | None:
    """Asks the system who holds the folder, so that the key never goes to another program's port."""
    lock = str(data_folder.resolve() / "serve.lock")
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "serve" in process.cmdline() and any(file.path == lock for file in process.open_files()):
                for connection in process.net_connections("tcp"):
                    if connection.status == psutil.CONN_LISTEN:
                        ip, port = connection.laddr
                        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(ip, ip)
                        return f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"
    return None


def _kept_key(data_folder: Path) -> str:
    try:
        return (data_folder / "api-key").read_text(encoding="utf-8").strip()
    except OSError:
        raise SetupError("Set LOCUM_API_KEY to the key that the running server was given.") from None


async def _client_of_own_server(settings: Settings, stack: AsyncExitStack) -> AsyncOpenAI:
    """It opens no port, and needs no chat model, since it takes no runs."""
    # Takes seconds to load, which a client of a running server is spared.
    from locum.app import running_app

    database_url, key = settings.database_url, new_id("sk-locum-", 40)
    if database_url is None:
        stack.enter_context(claim_data_folder(settings.data_folder))
        database_url = await stack.enter_async_context(embedded_postgres(settings.data_folder))
    await migrate(database_url)
    own = replace(settings, database_url=database_url, api_key=key, model_url=_NOWHERE)
    asgi: Any = (await stack.enter_async_context(running_app(own, only_indexing=True))).asgi
    return client_at(_NOWHERE, key, httpx2.AsyncClient(transport=httpx2.ASGITransport(asgi)))
