"""Has the scripted model do what the hosted one did, and no sooner than the recording shows it."""

import re

from compat_tests.recorded.recordings import find
from tests.support.model import Gate, calls, says, text_of


class Actor:
    def __init__(self, recording):
        self._responses = [exchange["response"] for exchange in recording.exchanges]
        self._gate = Gate()
        self._gates = [self._gate]

    def hold(self):
        self._gate = Gate()
        self._gates.append(self._gate)

    def release(self):
        for gate in self._gates:
            gate.open()

    def __call__(self, request):
        script = self._call(request) if request["messages"][-1]["role"] != "tool" else None
        script = script or self._answer()
        script.items.insert(0, self._gate)
        return script

    def _call(self, request):
        if waiting := find(self._responses, status="requires_action"):
            wanted = waiting[0]["required_action"]["submit_tool_outputs"]["tool_calls"]
            return calls(*((call["function"]["name"], call["function"]["arguments"]) for call in wanted))
        if any("results" in search["file_search"] for search in self._searches()):
            return calls(("file_search", {"query": text_of(request["messages"][-1])}))
        if cells := [cell for cell in find(self._responses, type="code_interpreter") if "id" in cell]:
            return calls(("code_interpreter", {"code": cells[-1]["code_interpreter"]["input"]}))
        return None

    def _searches(self):
        return [found for found in find(self._responses, type="file_search") if "id" in found]

    def _answer(self):
        replies = [m for m in find(self._responses, object="thread.message") if m["run_id"] and m["content"]]
        if not replies:
            return says("Done.")
        # Locum asks its model to cite a passage by number.
        text = re.sub("【.*?】", "【1】", replies[0]["content"][0]["text"]["value"])
        words = re.findall(r"\s*\S+", text)
        return says(*words, finish="length" if replies[0].get("status") == "incomplete" else "stop")
