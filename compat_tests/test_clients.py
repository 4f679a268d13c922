"""Each client takes a question through a function call to its answer."""

import json
from functools import partial

import pytest
from aiohttp import web

from compat_tests.programs import node_command, python_command, run_program
from tests.support.model import web_server

# A client's first test installs its packages.
pytestmark = pytest.mark.timeout(900)

COMMANDS = {
    "python-1.109": partial(python_command, "python-sdk"),
    "python-newest": partial(python_command, "python-sdk", locked=False),
    "node-4": partial(node_command, "openai-4"),
    "node-newest": partial(node_command, "openai-7"),
    "langchain": partial(python_command, "langchain"),
    "semantic-kernel": partial(python_command, "semantic-kernel"),
}
SDKS = ["python-1.109", "python-newest", "node-4", "node-newest"]
TASK = {
    "instructions": "Look temperatures up with your function. Answer in one sentence, in digits and Celsius.",
    "question": "How warm is it in Paris right now?",
    "function": {
        "name": "get_temperature",
        "description": "The current temperature in a city.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
    "output": "17 degrees Celsius",
}


@pytest.fixture
def check_function_call(target, sdk):
    def check(client, way, azure=None):
        task = {**TASK, "model": target.model, "way": way, "azure": azure}
        program = run_program(COMMANDS[client](), target, task)
        assert program.returncode == 0, program.stderr
        report = json.loads(program.stdout)

        (run,) = sdk.beta.threads.runs.list(report["thread_id"])
        steps = list(sdk.beta.threads.runs.steps.list(run.id, thread_id=run.thread_id, order="asc"))
        newest = sdk.beta.threads.messages.list(run.thread_id).data[0]
        sdk.beta.threads.delete(run.thread_id)
        sdk.beta.assistants.delete(run.assistant_id)

        stored = [c.function for s in steps if s.type == "tool_calls" for c in s.step_details.tool_calls]
        assert {run.status, *(step.status for step in steps)} == {"completed"}
        assert [json.loads(function.arguments) for function in stored] == report["calls"]
        assert {function.output for function in stored} == {TASK["output"]}
        assert "Paris" in report["calls"][0]["city"]
        assert "17" in newest.content[0].text.value
        assert report["answer"].endswith(newest.content[0].text.value)

    return check


@pytest.mark.parametrize(
    ("client", "way"),
    [
        *((client, way) for client in [*SDKS, "semantic-kernel"] for way in ("polled", "streamed")),
        ("python-1.109", "streamed-async"),
        ("python-newest", "streamed-async"),
        ("langchain", "polled"),
        ("langchain", "polled-async"),
    ],
)
def test_a_function_call(check_function_call, client, way):
    check_function_call(client, way)


@pytest.mark.parametrize("way", ["polled", "streamed"])
@pytest.mark.parametrize("client", SDKS)
def test_a_function_call_with_the_azure_class(check_function_call, target, client, way):
    check_function_call(client, way, azure=target.url.removesuffix("/v1"))


@pytest.mark.parametrize("client", ["python-newest", "node-4", "node-newest"])
def test_a_client_can_reach_only_the_server_under_test(target, client):
    received = []

    async def note(request):
        received.append(request.path)
        return web.Response(status=400)

    with web_server([web.route("*", "/{path:.*}", note)]) as elsewhere:
        task = {**TASK, "model": target.model, "way": "polled", "azure": elsewhere}
        program = run_program(COMMANDS[client](), target, task)

    assert f"Refused a connection to {elsewhere.removeprefix('http://')}" in program.stderr
    assert received == []
