"""Short ways to hold a conversation through the SDK."""

import time

ENDED = ("completed", "failed", "cancelled", "expired", "incomplete")


def function(name, **properties):
    parameters = {"type": "object", "properties": {n: {"type": kind} for n, kind in properties.items()}}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


WEATHER = function("weather", city="string")


def eventually(check, seconds=30):
    """For state that offers no signal but being read again."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Conversation:
    """An assistant and a thread."""

    def __init__(self, client, *said, **assistant):
        self.client = client
        self.runs = client.beta.threads.runs
        self.assistant = client.beta.assistants.create(**{"model": "gpt-4o", **assistant})
        self.id = client.beta.threads.create(messages=[{"role": "user", "content": c} for c in said]).id

    def say(self, content, role="user", **options):
        return self.client.beta.threads.messages.create(self.id, role=role, content=content, **options)

    def start(self, **options):
        return self.runs.create(self.id, assistant_id=self.assistant.id, **options)

    def run(self, **options):
        return self.settled(self.start(**options))

    def settled(self, run):
        return self.runs.poll(run.id, self.id)

    def read(self, run):
        return self.runs.retrieve(run.id, thread_id=self.id)

    def submit(self, run, *outputs, **options):
        calls = run.required_action.submit_tool_outputs.tool_calls
        given = [{"tool_call_id": c.id, "output": o} for c, o in zip(calls, outputs, strict=False)]
        return self.runs.submit_tool_outputs(run.id, thread_id=self.id, tool_outputs=given, **options)

    def cancel(self, run):
        return self.runs.cancel(run.id, thread_id=self.id)

    def steps(self, run, **options):
        return list(self.runs.steps.list(run.id, thread_id=self.id, order="asc", **options))

    def messages(self):
        return list(self.client.beta.threads.messages.list(self.id, order="asc", limit=100))

    def texts(self):
        return [message.content[0].text.value for message in self.messages()]


def names(events):
    """Event names without their prefix, a series of deltas counting once."""
    short = [event.event.removeprefix("thread.") for event in events]
    return [name for at, name in enumerate(short) if at == 0 or name != short[at - 1]]


def until(stream, name):
    """Reads a stream up to and including an event."""
    events = []
    for event in stream:
        events.append(event)
        if event.event == name:
            return events
    raise AssertionError(f"no {name} in {names(events)}")


START = ["run.created", "run.queued", "run.in_progress"]
OPEN_MESSAGE = ["run.step.created", "run.step.in_progress", "message.created", "message.in_progress"]
MESSAGE = [*OPEN_MESSAGE, "message.delta", "message.completed", "run.step.completed"]
TOOL = ["run.step.created", "run.step.in_progress", "run.step.delta"]
