import socket

import pytest
from aiohttp import web
from click.testing import CliRunner

from locum.doctor.command import doctor
from tests.support.model import refuses, says, sensible, web_server


@pytest.fixture
def examine(cluster, model):
    async def embed(request):
        return web.json_response({"data": [{"embedding": [0.6, 0.8]}]})

    def run(*names, **settings):
        settings = {"database_url": cluster.url, "model_url": model.url, "embedding_url": url, **settings}
        environment = {f"LOCUM_{name.upper()}": value for name, value in settings.items()}
        result = CliRunner().invoke(
            doctor,
            names,
            env={**environment, "LOCUM_EMBEDDING_MODEL": "e", "COLUMNS": "400"},
            catch_exceptions=False,
        )
        return result.exit_code, [" ".join(line.split()) for line in result.stdout.splitlines()[1:]]

    with web_server([web.post("/embeddings", embed)]) as url:
        yield run


def test_a_sound_set_up(examine, model):
    model.listing = [{"id": "scripted", "max_model_len": 32768}, {"id": "nomic-embed"}]
    code, (database, *rows) = examine()
    assert (code, database[:33]) == (0, "database reachable ok Postgres 18")
    assert rows == [
        "embedder embeds ok e:2, 2 dimensions",
        "scripted reachable ok scripted on the back end 'default'",
        "scripted window ok 32,768 tokens",
        "scripted streaming ok 10 pieces",
        "scripted tools ok native",
        "scripted schemas ok enforced by the back end",
    ]


def test_what_locum_makes_up_for_is_noted(examine, model):
    def toolless(request):
        if "tools" in request:
            return refuses(400, '"auto" tool choice requires --enable-auto-tool-choice')
        if "get_weather" in str(request):
            return says('[{"name": "get_weather", "arguments": {"city": "Paris"}}]')
        return sensible(request)

    model.behaviour = toolless
    code, rows = examine("other")
    assert code == 0
    assert rows[3].startswith("other window note Not told")
    assert rows[5].startswith("other tools note Emulated")
    assert "--enable-auto-tool-choice" in rows[5]


def test_each_failure_comes_with_its_fix(examine):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        code, rows = examine(
            database_url=f"postgresql://me:secret@{place}/db",
            model_url=f"http://{place}",
            embedding_url=f"http://{place}",
        )
    assert code == 1
    for row, fix in zip(rows, ("LOCUM_DATABASE_URL", "LOCUM_EMBEDDING_URL", "LOCUM_MODEL_URL"), strict=True):
        assert (" failed " in row, fix in row, "secret" in row) == (True, True, False)
