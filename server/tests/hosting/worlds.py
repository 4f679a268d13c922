"""One object of each kind in a project. For a new kind of id, add a property of its name."""

from functools import cached_property

from tests.files.scenes import settled, upload
from tests.hosting.scenes import ok
from tests.support.conversation import WEATHER


class World:
    """Objects are made when first asked for, and each holds `mark` wherever it can hold text."""

    def __init__(self, team, mark):
        self.team = team
        self._mark = mark
        self.project = self.project_name = team.name
        self.key_id = team.key["id"]

    def whole(self):
        for name, value in vars(World).items():
            if isinstance(value, cached_property):
                getattr(self, name)
        settled(self.team.client, self.vector_store_id)
        return self

    def ids(self):
        return {value for name, value in vars(self).items() if name.endswith("_id")}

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
        runs = self.team.client.beta.threads.runs
        return runs.create_and_poll(thread_id=self.thread_id, assistant_id=self.assistant_id, tools=[WEATHER])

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
        return self._post("/vector_stores", name=self._mark, file_ids=[self.file_id])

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
