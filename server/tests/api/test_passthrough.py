import openai
import pytest

from tests.support.conversation import Conversation
from tests.support.model import Gate, refuses, says

HELLO = [{"role": "user", "content": "Hello"}]


def test_a_completion_passes_through_with_its_own_parameters(client, model):
    answer = client.chat.completions.create(model="gpt-4o", messages=HELLO, seed=7, extra_body={"top_k": 3})
    assert answer.choices[0].message.content == "You said: Hello"
    assert model.requests == [{"model": "scripted", "messages": HELLO, "seed": 7, "top_k": 3}]


def test_a_stream_is_relayed_live_and_ends_with_its_client(client, model):
    model.will(says("First", gate := Gate()))
    with client.chat.completions.create(model="other", messages=HELLO, stream=True) as stream:
        assert next(stream).choices[0].delta.content == "First"
        gate.wait_until_reached()
    assert gate.abandoned.wait(10)


def test_errors(client, model):
    model.will(refuses(400, "top_k is wrong"), refuses(401, "bad key sk-upstream"))
    with pytest.raises(openai.BadRequestError, match="top_k is wrong"):
        client.chat.completions.create(model="gpt-4o", messages=HELLO)
    with pytest.raises(openai.APIStatusError, match="LOCUM_MODEL_API_KEY") as failure:
        client.chat.completions.create(model="gpt-4o", messages=HELLO)
    assert failure.value.status_code == 502
    assert "sk-upstream" not in str(failure.value)


def test_the_azure_client(server, model):
    client = server.sdk(
        openai.AzureOpenAI, azure_endpoint=server.url.removesuffix("/v1"), api_version="2024-05-01-preview"
    )
    assert Conversation(client, "Hi").run().status == "completed"
    assert client.chat.completions.create(model="other", messages=HELLO).choices[0].message.content
    assert model.requests[-1]["model"] == "other"
