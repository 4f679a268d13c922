import openai
import pytest

from tests.support.conversation import WEATHER

EVERYTHING = {
    "model": "other",
    "name": "Name",
    "description": "Description",
    "instructions": "Instructions",
    "tools": [{"type": "function", "function": {**WEATHER["function"], "description": "d", "strict": True}}],
    "metadata": {"k": "v"},
    "temperature": 0.25,
    "top_p": 0.5,
    "reasoning_effort": "low",
    "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": {"default": None}}},
    "locum": {"architecture": "assistant"},
}


def settings_of(response):
    assert response.status_code == 200, response.text
    return {k: v for k, v in response.json().items() if k not in ("id", "created_at", "object")}


def test_defaults(server):
    assert settings_of(server.http.post("/assistants", json={"model": "gpt-4o"})) == {
        "model": "gpt-4o",
        "name": None,
        "description": None,
        "instructions": None,
        "tools": [],
        "tool_resources": {},
        "metadata": {},
        "temperature": 1.0,
        "top_p": 1.0,
        "reasoning_effort": None,
        "response_format": "auto",
    }


def test_settings_come_back_unchanged(server):
    created = server.http.post("/assistants", json=EVERYTHING)
    assert settings_of(created) == {**EVERYTHING, "tool_resources": {}}
    assert server.http.get(f"/assistants/{created.json()['id']}").json() == created.json()


def test_an_update_keeps_absent_fields_and_a_null_clears(server):
    path = "/assistants/" + server.http.post("/assistants", json=EVERYTHING).json()["id"]
    changes = {"name": "New", "metadata": {"other": "1"}, "instructions": None, "model": None, "tools": None}
    assert settings_of(server.http.post(path, json=changes)) == {
        **EVERYTHING,
        "tool_resources": {},
        "name": "New",
        "metadata": {"other": "1"},
        "instructions": None,
    }
    assert "locum" not in settings_of(server.http.post(path, json={"locum": None}))


def test_tools_are_normalised(server):
    tools = [
        {"type": "retrieval"},
        {"type": "code_interpreter"},
        {"type": "function", "function": {"name": "a-b"}},
    ]
    made = settings_of(
        server.http.post("/assistants", json={"model": "gpt-4", "tools": tools, "file_ids": []})
    )
    ranking = {"ranker": "default_2024_08_21", "score_threshold": 0.0, "hybrid_search": None}
    parameters = {"type": "object", "properties": {}}
    assert made["tools"] == [
        {"type": "file_search", "file_search": {"ranking_options": ranking}},
        {"type": "code_interpreter"},
        {
            "type": "function",
            "function": {"name": "a-b", "description": None, "parameters": parameters, "strict": False},
        },
    ]
    assert made["tool_resources"] == {"code_interpreter": {"file_ids": []}}


def test_deletion(client):
    assistant = client.beta.assistants.create(model="gpt-4o")
    assert client.beta.assistants.delete(assistant.id).to_dict() == {
        "id": assistant.id,
        "object": "assistant.deleted",
        "deleted": True,
    }
    for operation in (
        client.beta.assistants.retrieve,
        client.beta.assistants.update,
        client.beta.assistants.delete,
    ):
        with pytest.raises(openai.NotFoundError, match=f"No assistant found with id '{assistant.id}'."):
            operation(assistant.id)


def test_an_unknown_model_is_refused_with_the_list(client):
    with pytest.raises(openai.BadRequestError, match=r"'lama' does not exist.*scripted, other"):
        client.beta.assistants.create(model="lama")


def test_models_are_listed(client):
    assert {"scripted", "other"} <= {model.id for model in client.models.list()}
    assert client.models.retrieve("other").id == "other"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("lama")
