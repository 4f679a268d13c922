"""locum.toml, and what back ends tell about their models."""

import socket
from contextlib import contextmanager

import pytest
from aiohttp import web

from locum.domain.errors import RequestError, RunFailed, SetupError
from locum.models.chat import PromptTooLong, Window
from locum.models.health import survey
from tests.models.talking import Talk, user
from tests.support.model import ScriptedModel, refuses, says, scripted_model, web_server

TWO = """
default_model = "big"

[backends.near]
url = "{near}"

[backends.far]
url = "{far}"
api_key_env = "FAR_KEY"
discover = false

[models.big]
backend = "far"
id = "vendor/big-1"
aliases = ["gpt-4.1", "best"]
fallbacks = ["small"]

[models.small]
backend = "near"
id = "scripted"
context_window = 1024
"""


@pytest.fixture
async def two(open_catalog, model):
    with scripted_model() as far:
        far.listing = [{"id": "hidden"}]
        yield await open_catalog(TWO.format(near=model.url, far=far.url), FAR_KEY="sk-far"), far


async def test_names_lead_to_their_back_ends_with_their_own_keys(two, model):
    catalog, far = two
    assert await catalog.names() == [
        "big",
        "small",
        "gpt-4.1",
        "best",
        "text-embedding-small",
        "scripted",
        "other",
    ]
    for name in ("big", "best", "gpt-4.1", "gpt-4o", "small", "other"):
        await catalog.check(name, 1)
        await Talk(catalog, name)()
    assert [request["model"] for request in far.requests] == ["vendor/big-1"] * 4
    assert [request["model"] for request in model.requests] == ["scripted", "other"]
    assert [side.headers[0]["authorization"] for side in (far, model)] == ["Bearer sk-far", "Bearer none"]
    with pytest.raises(RequestError, match="does not exist"):
        await catalog.check("hidden", 1)


async def test_a_fallback_stands_in_and_a_failing_model_is_left_to_rest(two, model):
    catalog, far = two
    far.behaviour = lambda request: refuses(503, "overloaded")
    for _ in range(2):
        assert (await Talk(catalog, "big")()).text == "You said: Hi"
    assert (len(far.requests), len(model.requests)) == (4, 2)


async def test_a_project_keeps_to_its_models_and_its_key_to_its_back_end(two, model, second_project):
    catalog, far = two
    second_project.update(models=["best"], upstream_keys={"far": "sk-own"})
    far.behaviour = lambda request: refuses(429, "over budget")
    await catalog.check("big", 2)
    for name, said in (("big", "rate limit"), ("small", "The models here are: best")):
        with pytest.raises(RunFailed, match=said):
            await Talk(catalog, name, 2)()
    assert model.requests == []
    second_project.update(models=["best", "small"])
    await Talk(catalog, "big", 2)()
    assert [side.headers[-1]["authorization"] for side in (far, model)] == ["Bearer sk-own", "Bearer none"]
    far.will(says("Not resting for others"))
    assert (await Talk(catalog, "big")()).text == "Not resting for others"


async def test_no_fallback_once_text_is_out(two, model):
    catalog, far = two
    far.will(says("So far", finish=None))
    with pytest.raises(RunFailed):
        await Talk(catalog, "big")()
    assert model.requests == []


async def test_a_prompt_is_refitted_for_a_smaller_fallback(two, model):
    catalog, far = two
    far.will(refuses(404, "gone"))
    with pytest.raises(PromptTooLong) as refusal:
        await Talk(catalog, "big")([user("word " * 2000)])
    assert (refusal.value.window, model.requests) == (1024, [])


async def test_advice_names_the_back_end_s_own_keys(open_catalog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        catalog = await open_catalog(f'[backends.lab]\nurl = "{url}"\n[models.any]')
        with pytest.raises(RunFailed, match=r"cannot be reached.*url under \[backends.lab\] in locum.toml"):
            await Talk(catalog, "any")()
        (health,) = await survey(catalog, 1)
        assert (health.backend, health.reachable) == ("lab", False)
        assert "cannot be reached" in health.problem


A = '[backends.a]\nurl = "http://127.0.0.1:1/v1"\n'


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("[backends", "locum.toml cannot be used: Expected ']'"),
        ("[model.x]", "unknown field `model`. The keys are: default_model, backends, models"),
        (A + 'api_key = "sk-secret"', "[backends.a]: Object contains unknown field `api_key`"),
        (A + 'api_key_env = "sk-secret"', "api_key_env in [backends.a] must name an environment variable"),
        (A + "concurrency = 0", ">= 1 - at `concurrency`"),
        ("[backends.a]", "[backends.a] needs a url"),
        ('[backends.a]\nurl = "localhost"', "The url of [backends.a]"),
        ('[backends.a]\nprovider = "gemini"', "needs api_key_env"),
        (A + '[models.m]\nbackend = "b"', "[models.m] needs a backend that is one of: a"),
        (A + A.replace(".a]", ".b]") + "[models.m]", "one of: a, b"),
        (A + '[models.m]\nfallbacks = ["n"]', "the fallback 'n'"),
        (A + '[models.m]\n[models.n]\naliases = ["m"]', "the alias 'm'"),
        (A + '[models.m]\ntools = "no"', "[models.m]: Expected `bool`"),
    ],
)
async def test_a_wrong_file_is_one_clear_message(open_catalog, toml, said):
    with pytest.raises(SetupError) as error:
        await open_catalog(toml)
    assert said in str(error.value)
    assert not any(text in str(error.value) for text in ("\n", "sk-secret"))


@contextmanager
def local_server(listed, answers):
    """`answers` has a function for each path of the server's own API."""

    async def answer(request):
        return web.json_response(answers[request.path]())

    model = ScriptedModel()
    model.listing = [listed]
    with web_server([*model.routes(), *(web.route("*", path, answer) for path in answers)]) as url:
        yield f"{url}/v1"


async def test_vllm_lists_its_window(open_catalog):
    with local_server({"id": "m", "owned_by": "vllm", "max_model_len": 32768}, {}) as url:
        model = await (await open_catalog(LOCUM_MODEL_URL=url, LOCUM_MODEL="m")).resolve("m", 1)
    assert (model.window, model.abilities.schemas_with_tools) == (Window(32768, is_enforced=True), False)


async def test_llama_cpp_tells_its_window_and_what_its_template_drops(open_catalog):
    properties = {
        "default_generation_settings": {"n_ctx": 2048},
        "chat_template_caps": {"supports_tools": False, "supports_tool_calls": False},
    }
    listed = {"id": "m.gguf", "owned_by": "llamacpp", "meta": {"n_ctx_train": 131072}}
    with local_server(listed, {"/props": lambda: properties}) as url:
        model = await (await open_catalog(LOCUM_MODEL_URL=url, LOCUM_MODEL="any-name")).resolve("gpt-4o", 1)
    assert (model.window, model.abilities.tools) == (Window(2048, is_enforced=True), False)


@pytest.mark.parametrize(("configured", "expected"), [("", 6000), ("100000", 6000), ("3000", 3000)])
async def test_ollama_s_window_is_the_one_in_use(open_catalog, configured, expected):
    loaded = []
    answers = {
        "/api/show": lambda: {
            "details": {},
            "capabilities": ["completion"],
            "model_info": {"context_length": 2**17},
        },
        "/api/generate": lambda: loaded.append({"name": "m:latest", "context_length": 6000}) or {},
        "/api/ps": lambda: {"models": loaded},
    }
    with local_server({"id": "m:latest", "owned_by": "library"}, answers) as url:
        catalog = await open_catalog(LOCUM_MODEL_URL=url, LOCUM_CONTEXT_WINDOW=configured)
        (unloaded,) = await survey(catalog, 1)
        assert (loaded, unloaded.tools, str(unloaded.context_window or "")) == ([], "emulated", configured)
        model = await catalog.resolve("m", 1)
        assert [health.context_window for health in await survey(catalog, 1)] == [expected]
    assert (model.window, model.abilities.tools) == (Window(expected, is_enforced=False), False)
