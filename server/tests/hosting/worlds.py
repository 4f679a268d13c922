"""One object of each kind in a project. For a new kind of id, add a property of its name."""

from functools import cached_property

from tests.files.scenes import settled, upload
from tests.hosting.scenes import ok
from tests.support.conversation import WEATHER


class World:
    """Objects are made when first asked for, and each holds `mark` wherever it can hold text."""

    _LACKS = ()

    def __init__(self, team, mark):
        self.team = team
        self._mark = mark
        self.project = self.project_name = team.name
        self.key_id = team.key["id"]

    def another(self):
        return type(self)(self.team, self._mark)

    def whole(self):
        for name, value in vars(World).items():
            if isinstance(value, cached_property) and name not in self._LACKS:
                getattr(self, name)
        settled(self.team.client, self.vector_store_id)
        return self

    def ids(self):
        return {value for name, value in vars(self).items() if name.endswith("_id")}

    def run(self, flow_id=None):
        flow = {"locum": {"architecture": "flow", "flow_id": flow_id}} if flow_id else None
        return self.team.client.beta.threads.runs.create_and_poll(
            thread_id=self.thread_id, assistant_id=self.assistant_id, tools=[WEATHER], extra_body=flow
        )

    def _post(self, path, **body):
        return ok(self.team.request("POST", path, json=body))["id"]

    @cached_property
    def assistant_id(self):
        return self._post("/assistants", model="gpt-4o", name=self._mark, instructions=self._mark)

    @cached_property
    def thread_id(self):
        return self._post("/threads", messages=[{"role": "user", "content": self._mark}])

    @cached_property
    def message_id(self):
        return self._post(f"/threads/{self.thread_id}/messages", role="user", content=self._mark)

    @cached_property
    def _run(self):
        """It waits for a tool output."""
        return self.run()

    @cached_property
    def run_id(self):
        return self._run.id

    @cached_property
    def tool_call_id(self):
        return self._run.required_action.submit_tool_outputs.tool_calls[0].id

    @cached_property
    def step_id(self):
        return ok(self.team.request("GET", f"/threads/{self.thread_id}/runs/{self.run_id}/steps"))["first_id"]

    @cached_property
    def file_id(self):
        return upload(self.team.client, f"words {self._mark}", f"{self._mark}.txt")

    @cached_property
    def vector_store_id(self):
        return settled(
            self.team.client, self._post("/vector_stores", name=self._mark, file_ids=[self.file_id])
        ).id

    @cached_property
    def batch_id(self):
        return self._post(f"/vector_stores/{self.vector_store_id}/file_batches", file_ids=[self.file_id])

    @cached_property
    def upload_id(self):
        return self._post(
            "/uploads", filename=self._mark, purpose="assistants", bytes=5, mime_type="text/plain"
        )

    @cached_property
    def part_id(self):
        return self.team.client.uploads.parts.create(self.upload_id, data=b"words").id

    @cached_property
    def flow_id(self):
        return self._post("/locum/flows", name=self._mark, nodes=[self._node()])

    def _node(self):
        return {"id": "words", "type": "template", "template": self._mark}


class EndedFlow(World):
    _LACKS = ("step_id", "tool_call_id")

    @cached_property
    def _run(self):
        return self.run(self.flow_id)


class PausedFlow(EndedFlow):
    def _node(self):
        return {"id": "words", "type": "tool", "tool": "weather", "arguments": {"city": self._mark}}

    @cached_property
    def run_id(self):
        self.team.request(
            "POST", f"/locum/threads/{self.thread_id}/runs/{self._run.id}/pause"
        ).raise_for_status()
        return self._run.id
