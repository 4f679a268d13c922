"""Real LiteLLM with the shipped configuration. It is ended if it turns to any host but Locum."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import openai
import pytest

from compat_tests.nginx import adapted, free_port, is_listening
from compat_tests.programs import program_environment, python_command
from compat_tests.target import Target
from tests.support.conversation import WEATHER, Conversation, eventually, names, until
from tests.support.model import NAME, Gate, ScriptedModel, says, scripted_model
from tests.support.server import Server, running_server

# The first test installs LiteLLM.
pytestmark = pytest.mark.timeout(900)

MASTER_KEY = "sk-litellm-test-key"
# LiteLLM would fetch each of these from GitHub.
LISTS = ("ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "MODEL_COST_MAP", "POLICY_TEMPLATES")


@dataclass(frozen=True)
class Gateway:
    client: openai.OpenAI
    locum: Server
    model: ScriptedModel


@contextmanager
def running_litellm(folder, *, target, key, allowed):
    """Yields the process and its base URL."""
    (folder / "litellm.yaml").write_text(adapted("litellm.yaml", {"http://127.0.0.1:8570/v1": target}))
    command, port = python_command("litellm"), free_port()
    environment = program_environment(Target(allowed, "unused", NAME)) | {
        "LITELLM_MASTER_KEY": MASTER_KEY,
        "LOCUM_RESEARCH_KEY": key,
        "PROXY_PORT": str(port),
        **{f"LITELLM_LOCAL_{name}": "True" for name in LISTS},
    }
    with subprocess.Popen(command, env=environment, cwd=folder) as proxy:
        try:
            eventually(lambda: is_listening(port) or proxy.poll() is not None, 300)
            assert proxy.poll() is None, "LiteLLM did not start"
            yield proxy, f"http://127.0.0.1:{port}/locum/research/v1"
        finally:
            proxy.terminate()


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("litellm")
    with scripted_model() as model, running_server(data_dir=folder / "data", model_url=model.url) as locum:
        locum.http.post("/locum/projects", json={"name": "research"}).raise_for_status()
        key = locum.http.post("/locum/keys", json={"project": "research"}).json()["secret"]
        with running_litellm(folder, target=locum.url, key=key, allowed=locum.url) as (proxy, url):
            yield Gateway(locum.sdk(base_url=url, api_key=MASTER_KEY), locum, model)
            assert proxy.poll() is None, "LiteLLM turned to another host"


def test_a_streamed_function_call(gateway):
    talk = Conversation(gateway.client, "Weather?", tools=[WEATHER])
    waiting = list(talk.start(stream=True))[-1].data
    (call,) = waiting.required_action.submit_tool_outputs.tool_calls
    assert json.loads(call.function.arguments) == {"city": "Paris"}

    gateway.model.will(says("It is", gate := Gate(), " sunny."))
    with talk.submit(waiting, "Sunny", stream=True) as stream:
        assert until(stream, "thread.message.delta")[-1].data.delta.content[0].text.value == "It is"
        gate.open()
        assert names(list(stream))[-1] == "run.completed"

    assert gateway.model.requests[-1]["messages"][-1]["content"] == "Sunny"
    assert talk.texts() == ["Weather?", "It is sunny."]
    (usage,) = gateway.locum.http.get("/locum/usage").json()["data"]
    assert (usage["project"], usage["runs"], usage["total_tokens"]) == ("research", 1, 30)


def test_a_file_is_uploaded(gateway):
    assert gateway.client.files.create(file=("a.txt", b"Hello"), purpose="assistants").bytes == 5


def test_a_client_needs_litellms_key_and_cannot_choose_another_project(gateway):
    with pytest.raises(openai.APIStatusError):
        gateway.client.with_options(api_key="sk-wrong").models.list()
    with pytest.raises(openai.PermissionDeniedError):
        gateway.client.models.list(extra_headers={"x-pass-x-locum-project": "default"})


def test_litellm_keeps_metadata_for_itself(gateway):
    """The docs warn of this."""
    assert gateway.client.beta.threads.create(metadata={"customer": "7"}).metadata == {}


def test_litellm_is_ended_if_it_turns_elsewhere(gateway, tmp_path, capfd):
    elsewhere = gateway.model.url
    with (
        running_litellm(tmp_path, target=elsewhere, key="none", allowed=gateway.locum.url) as (_, url),
        pytest.raises(openai.APIConnectionError),
    ):
        gateway.client.with_options(base_url=url).models.list()
    assert f"Refused a connection to {urlsplit(elsewhere).netloc}" in capfd.readouterr().err
