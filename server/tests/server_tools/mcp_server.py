"""An MCP server on the official SDK. Run as a program, it speaks on its standard streams."""

import json
import os
import socket
import threading
from contextlib import contextmanager

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

READS = ToolAnnotations(read_only_hint=True)


def build():
    server, notes = MCPServer("notes", log_level="CRITICAL"), []

    @server.tool(annotations=READS)
    def add(a: int, b: int) -> int:
        """Adds two numbers."""
        return a + b

    @server.tool(name="notes.append")
    def append(note: str) -> int:
        notes.append(note)
        return len(notes)

    @server.tool(annotations=READS)
    def whoami(context: Context, fail: bool = False) -> str:
        said = f"you sent {context.request_context.request.headers.get('authorization')}"
        if fail:
            raise ToolError(said)
        return said

    @server.tool(annotations=READS)
    def environment() -> str:
        return json.dumps(dict(os.environ))

    @server.tool(annotations=READS)
    def picture() -> Image:
        return Image(data=b"png", format="png")

    @server.tool(annotations=READS, structured_output=False)
    def flood() -> str:
        return "x" * 10_000_001

    @server.tool()
    async def hang() -> str:
        await anyio.sleep_forever()

    @server.tool()
    def die() -> str:
        os._exit(1)

    return server


class Front:
    """/mcp speaks the newest protocol, /older only those with a handshake, and /sse the oldest transport."""

    def __init__(self):
        self._streamable, self._sse = build().streamable_http_app(), build().sse_app()
        self.url = None
        self.reset()

    def reset(self):
        self.key = None
        self.sessions = []
        self.forgotten = set()

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._streamable(scope, receive, send)
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        session = headers.get("mcp-session-id")
        if session and session not in self.sessions:
            self.sessions.append(session)
        if status := self._refusal(scope["path"], headers, session):
            await send({"type": "http.response.start", "status": status})
            return await send({"type": "http.response.body"})
        if scope["path"] in ("/mcp", "/older"):
            return await self._streamable(scope | {"path": "/mcp"}, receive, send)
        return await self._sse(scope, receive, send)

    def _refusal(self, path, headers, session):
        if self.key and headers.get("authorization") != f"Bearer {self.key}":
            return 401
        if path == "/older" and headers.get("mcp-method") == "server/discover":
            return 400
        return 404 if session in self.forgotten else None


@contextmanager
def running_mcp_server():
    front = Front()
    server = uvicorn.Server(uvicorn.Config(front, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        front.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield front
        server.should_exit = True
        thread.join()


if __name__ == "__main__":
    build().run()
