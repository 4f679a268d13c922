"""Objects as the hosted API gave them, and projects to import them into."""

import asyncio
import io
import json
from contextlib import contextmanager, redirect_stdout
from functools import partial
from unittest.mock import patch

import asyncpg
from anyio.from_thread import start_blocking_portal
from click.testing import CliRunner

from locum.cli import main
from locum.moving.running import run_export, run_import
from locum.settings import Settings
from tests.support.conversation import Conversation
from tests.support.server import environment

LONG_AGO = 1_700_000_000
THREAD = "thread_old"


class Project:
    def __init__(self, server, cluster, name):
        self.server, self.name = server, name
        server.http.post("/locum/projects", json={"name": name}).raise_for_status()
        self._headers = {"X-Locum-Admin-Project": name}
        self.client = server.client.with_options(default_headers=self._headers)
        self.settings = Settings(database_url=server.settings["database_url"])
        self.sql = partial(cluster.fetch, self.settings.database_url)
        ((self.id,),) = self.sql("SELECT id FROM projects WHERE name = $1", name)

    def call(self, method, path, **options):
        return self.server.http.request(method, path, headers=self._headers, **options)

    def get(self, path, **params):
        return self.call("GET", path, params=params).raise_for_status().json()

    def post(self, path, **body):
        response = self.call("POST", path, json=body)
        assert response.is_success, response.text
        return response.json()

    def all(self, path, **params):
        page = self.get(path, order="asc", limit=100, **params)
        more = self.all(path, **params | {"after": page["last_id"]}) if page["has_more"] else []
        return page["data"] + more

    def ids(self, path=f"/threads/{THREAD}/messages"):
        return [each["id"] for each in self.all(path)]

    @contextmanager
    def blocking(self, statement, *arguments):
        """Holds the statement's locks."""
        with start_blocking_portal() as portal:
            connection = portal.call(asyncpg.connect, self.settings.database_url)
            try:
                portal.call(connection.execute, "BEGIN")
                portal.call(connection.execute, statement, *arguments)
                yield
            finally:
                portal.call(connection.close)

    def take_in(self, *paths, is_clean=True, **options):
        """Imports, and returns what was printed."""
        options = {"folder": None, "order": None, "source": None, "is_dry": False} | options
        with redirect_stdout(io.StringIO()) as printed:
            outcome = asyncio.run(run_import(self.settings, paths, project=self.name, **options))
        assert outcome == is_clean, printed.getvalue()
        return printed.getvalue()

    def export(self, folder):
        asyncio.run(run_export(self.settings, folder, self.name))
        return folder

    def everything(self):
        """Every response that the API has about the project."""
        seen = {}

        def listed(path, **params):
            seen[path] = self.all(path, **params)
            return [f"{path}/{each['id']}" for each in seen[path]]

        listed("/assistants")
        for file in listed("/files"):
            seen[file] = self.call("GET", f"{file}/content").raise_for_status().content
        for store in listed("/vector_stores"):
            listed(f"{store}/files")
        for thread in listed("/threads"):
            listed(f"{thread}/messages")
            for run in listed(f"{thread}/runs"):
                listed(
                    f"{run}/steps",
                    **{"include[]": "step_details.tool_calls[*].file_search.results[*].content"},
                )
                seen[run] = self.get(f"/locum{run}/trace")
        return seen


class Movable(Conversation):
    def move_to(self, client):
        self.client, self.runs = client, client.beta.threads.runs


def locum(*arguments, status=0, **settings):
    """Runs the command in this process, and returns what it printed."""
    with patch.dict("os.environ", environment(**settings), clear=True), patch("locum.serving.logs.configure"):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def saved(kind, id, second, **fields):
    return {"id": id, "object": kind, "created_at": LONG_AGO + second, **fields}


def message(name, second, text=None, **fields):
    content = [{"type": "text", "text": {"value": text or f"Text {name}", "annotations": []}}]
    usual = {"thread_id": THREAD, "run_id": None, "role": "user", "content": content, "metadata": {}}
    return saved("thread.message", f"msg_{name}", second, **usual | fields)


def run(name, second, **fields):
    usual = {"thread_id": THREAD, "assistant_id": "asst_old", "model": "gpt-4-0613", "status": "completed"}
    return saved("thread.run", f"run_{name}", second, **usual | {"instructions": None} | fields)


def step(name, second, details, **fields):
    usual = {"thread_id": THREAD, "assistant_id": "asst_old", "run_id": "run_1", "status": "completed"}
    kind = "tool_calls" if "tool_calls" in details else "message_creation"
    usual |= {"type": kind, "step_details": {"type": kind, **details}}
    return saved("thread.run.step", f"step_{name}", second, **usual | fields)


def page(objects, has_more=False):
    return {"object": "list", "data": list(objects), "has_more": has_more}


def write(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path
