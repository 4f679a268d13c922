"""Short ways to write a flow, run it and steer it."""

from tests.support.conversation import Conversation, eventually
from tests.support.model import says, text_of

POLISH = {
    "name": "polish",
    "nodes": [
        {"id": "draft", "type": "prompt", "prompt": "Write about {{ input }}. {{ review.advice }}"},
        {
            "id": "review",
            "type": "prompt",
            "prompt": "Judge: {{ draft }}",
            "schema": {
                "type": "object",
                "properties": {"again": {"type": "boolean"}, "advice": {"type": "string"}},
            },
        },
    ],
    "edges": [
        {"from": "draft", "to": "review"},
        {"from": "review", "to": "draft", "loop": {"max_iterations": 3, "while": "review.again"}},
    ],
    "output": "{{ draft }}",
}


def prompt(id, text, **more):
    return {"id": id, "type": "prompt", "prompt": text, **more}


def template(id, text, **more):
    return {"id": id, "type": "template", "template": text, **more}


def edge(start, end):
    return {"from": start, "to": end}


def loop(start, end, passes, condition=None):
    return {"from": start, "to": end, "loop": {"max_iterations": passes, "while": condition}}


def chain(*nodes, loops=(), **more):
    edges = [edge(one["id"], other["id"]) for one, other in zip(nodes, nodes[1:], strict=False)]  # noqa: RUF007
    return {"nodes": list(nodes), "edges": [*edges, *loops], **more}


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response, status=400):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def save(server, document):
    return ok(server.http.post("/locum/flows", json=document))


def prompts(model):
    return [text_of(request["messages"][-1]) for request in model.requests]


def bracketing(model, **gates):
    """The model puts each prompt in brackets. It first waits at the gate named by the prompt's first word."""

    def behaviour(request):
        text = text_of(request["messages"][-1])
        gate = gates.get(text.split()[0])
        return says(*filter(None, [gate]), f"[{text}]")

    model.behaviour = behaviour


class Flowing(Conversation):
    """A conversation with an assistant that runs a flow, given as a document or an id."""

    def __init__(self, server, flow, said="go", locum=None, **assistant):
        self.flow_id = flow if isinstance(flow, str) else save(server, flow)["id"]
        extension = {"architecture": "flow", "flow_id": self.flow_id, **(locum or {})}
        super().__init__(server.client, said, extra_body={"locum": extension}, **assistant)
        self.http = server.http

    def move_to(self, server):
        self.client, self.runs, self.http = server.client, server.client.beta.threads.runs, server.http

    def path(self, run, action):
        return f"/locum/threads/{self.id}/runs/{run.id}/{action}"

    def post(self, run, action, **body):
        return self.http.post(self.path(run, action), json=body)

    def state(self, run):
        return ok(self.http.get(self.path(run, "flow")))

    def trace(self, run):
        return {entry["id"]: entry for entry in ok(self.http.get(self.path(run, "trace")))["data"]}

    def statuses(self, run):
        return {key: entry["status"] for key, entry in self.trace(run).items()}

    def pause_at(self, run, gate):
        gate.wait_until_reached()
        assert ok(self.post(run, "pause"))["status"] == "pausing"
        gate.open()
        eventually(lambda: self.state(run)["status"] == "paused")

    def rerun(self, run, **body):
        return self.runs.retrieve(ok(self.post(run, "rerun", **body))["id"], thread_id=self.id)

    def answer(self, run=None):
        run = self.settled(run or self.start())
        assert run.status == "completed", run.last_error
        return self.texts()[-1]
