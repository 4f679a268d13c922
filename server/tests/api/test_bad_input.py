import copy
import json

import httpx2
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.api.test_assistants import EVERYTHING
from tests.support.conversation import WEATHER, Conversation


def error_of(response, status=400):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return error


@pytest.mark.parametrize(
    ("body", "message", "param", "code"),
    [
        ({"model": None}, "Missing required parameter: 'model'.", "model", "missing_required_parameter"),
        ({"nmae": "x"}, "Unknown parameter: 'nmae'.", "nmae", "unknown_parameter"),
        (
            {"metadata": {"a": "b", "k": True}},
            "Invalid type for 'metadata.k': expected a string, but got a boolean instead.",
            "metadata.k",
            "invalid_type",
        ),
        (
            {"name": "x" * 300},
            "Invalid 'name': string too long. Expected a string with maximum length 256, "
            "but got a string with length 300 instead.",
            "name",
            "string_above_max_length",
        ),
        (
            {"temperature": 3},
            "Invalid 'temperature': decimal above maximum value. Expected a value <= 2.0, but got 3 instead.",
            "temperature",
            "decimal_above_max_value",
        ),
        (
            {"tools": [{"type": "function", "function": {}}]},
            "Missing required parameter: 'tools[0].function.name'.",
            "tools[0].function.name",
            "missing_required_parameter",
        ),
        (
            {"tools": [{"type": "magic"}]},
            "Invalid 'tools[0].type': 'magic' is not a supported value.",
            "tools[0].type",
            "invalid_value",
        ),
        (
            {"tools": [WEATHER, WEATHER]},
            "Invalid 'tools': more than one function is named 'weather'.",
            "tools",
            "invalid_value",
        ),
    ],
)
def test_an_error_names_its_parameter(server, body, message, param, code):
    error = error_of(server.http.post("/assistants", json={"model": "gpt-4o", **body}))
    assert error == {"message": message, "type": "invalid_request_error", "param": param, "code": code}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"model": ', "could not parse"),
        (b"\xff\xfe{}", "could not parse"),
        (b'{"name": "\xe9"}', "could not parse"),
        (b'{"temperature": NaN}', "could not parse"),
        (b'{"temperature": 1e999}', "could not parse"),
        (b'{"name": "cut \\ud83d"}', "surrogate"),
        (b'{"name": "cut \\ud83d in two"}', "surrogate"),
        (b'{"name": "\\ude00"}', "surrogate"),
        (b"[]", "must be a JSON object"),
        (b'{"a":' + b"[" * 100 + b"]" * 100 + b"}", "nested"),
        (b"[" * 200_000, "nested"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_body_that_cannot_be_read(server, body, cause):
    assert cause in error_of(server.http.post("/assistants", content=body))["message"]


def test_an_oversized_body(server):
    body = b" " * (33 * 2**20)
    for content in (body, iter([body])):
        assert "32 MiB" in error_of(server.http.post("/threads", content=content), 413)["message"]
    crowded = b'{"messages": [' + b"{}," * 1_000_000 + b"{}]}"
    assert "brackets and commas" in error_of(server.http.post("/threads", content=crowded), 413)["message"]


def test_nul_characters_are_kept(client, model):
    talk = Conversation(client, "a\x00b", name="n\x00", instructions="i\x00", metadata={"k\x00": "v\x00"})
    assert client.beta.assistants.retrieve(talk.assistant.id).metadata == {"k\x00": "v\x00"}
    assert talk.run().instructions == "i\x00"
    assert talk.texts() == ["a\x00b", "You said: a\x00b"]


def test_paths_and_queries(server):
    assert error_of(server.http.get("/threads/undefined"))["message"] == (
        "Invalid 'thread_id': 'undefined'. Expected an ID that begins with 'thread'."
    )
    error_of(server.http.get("/threads/thread_%00"), 404)
    error_of(server.http.get("/nowhere"), 404)
    error_of(server.http.put("/assistants"), 405)
    error_of(server.http.get("/assistants?after=asst_unknown"), 404)
    for query in ("limit=0", "limit=101", "limit=x", "order=up", "after=%00", "before=%ff"):
        assert error_of(server.http.get(f"/assistants?{query}"))["param"] == query.partition("=")[0]


@pytest.mark.parametrize("headers", [{}, {"authorization": "Bearer wrong"}, {"api-key": b"\xff"}])
def test_a_key_is_always_required(server, headers):
    for path in ("/v1/assistants", "/v1/nowhere", "/openai/assistants", "/healthz/../v1/models"):
        response = httpx2.get(server.url.removesuffix("/v1") + path, headers=headers)
        assert error_of(response, 401)["code"] == "invalid_api_key"


MESSAGE = {
    "role": "user",
    "content": [
        {"type": "text", "text": "Hi"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    ],
    "attachments": [],
    "metadata": {"a": "b"},
}
RESOURCES = {"code_interpreter": {"file_ids": []}, "file_search": {"vector_store_ids": []}}
THREAD = {"messages": [MESSAGE], "metadata": {"a": "b"}, "tool_resources": RESOURCES}
RUN = {
    "assistant_id": "ASSISTANT",
    "tools": [WEATHER, {"type": "file_search", "file_search": {"max_num_results": 3}}],
    "tool_choice": {"type": "function", "function": {"name": "weather"}},
    "truncation_strategy": {"type": "last_messages", "last_messages": 2},
    "max_completion_tokens": 100,
    "additional_instructions": "More",
    "response_format": {"type": "text"},
    "stream": True,
}
VALID = {
    "/assistants": {**EVERYTHING, "tool_resources": RESOURCES},
    "/assistants/ASSISTANT": EVERYTHING,
    "/threads": THREAD,
    "/threads/THREAD": {"metadata": {"a": "b"}, "tool_resources": RESOURCES},
    "/threads/THREAD/messages": MESSAGE,
    "/threads/THREAD/runs": {**RUN, "additional_messages": [MESSAGE]},
    "/threads/runs": {**RUN, "thread": THREAD},
    "/threads/THREAD/runs/RUN": {"metadata": {"a": "b"}},
    "/threads/THREAD/runs/RUN/submit_tool_outputs": {"tool_outputs": [{"tool_call_id": "c", "output": "o"}]},
}
# No slashes or colons, so that no generated text is an address that the server would look up.
TEXTS = st.text(st.characters(exclude_characters="/:"), max_size=8) | st.sampled_from(
    ["\x00", "\ud800", "x" * 600]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=4,
)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.fixture(scope="module")
def finished(shared_server):
    talk = Conversation(shared_server.client, "Hi")
    return talk, talk.run()


@settings(max_examples=250, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(path=st.sampled_from(sorted(VALID)), value=VALUES, data=st.data())
def test_no_value_in_any_place_gives_a_500(server, finished, path, value, data):
    talk, run = finished
    body = copy.deepcopy(VALID[path])
    holder, key = data.draw(st.sampled_from(list(places(body))))
    holder[key] = value
    thread_id = talk.id if "RUN" in path else server.http.post("/threads").json()["id"]
    path = path.replace("ASSISTANT", talk.assistant.id).replace("THREAD", thread_id).replace("RUN", run.id)
    response = server.http.post(path, content=json.dumps(body).replace("ASSISTANT", talk.assistant.id))
    assert response.status_code in (200, 400, 404), response.text
    assert "a fault of its own" not in response.text
