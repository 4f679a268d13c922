"""code_interpreter as a client sees it."""

import io

import pytest
import xlsxwriter
from openai import AssistantEventHandler

from tests.durability.scenes import LEASE, seen_from
from tests.support.conversation import MESSAGE, START, TOOL, WEATHER, Conversation, names, until
from tests.support.model import calls, says, text_of

# The first test on a machine prepares the sandbox's packages.
pytestmark = [pytest.mark.timeout(600), pytest.mark.usefixtures("environment")]

CODE = {"type": "code_interpreter"}
CHART = """import pandas as pd, matplotlib.pyplot as plt
sales = pd.read_excel("/mnt/data/sales.xlsx")
sales.plot.bar(x="month", y="units")
plt.show()
int(sales.units.sum())"""


def runs(code):
    return calls(("code_interpreter", {"code": code}))


def spreadsheet():
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([("month", "units"), ("May", 3), ("June", 4)]):
            sheet.write_row(at, 0, row)
    return "sales.xlsx", data.getvalue()


class Downloading(AssistantEventHandler):
    """Fetches each file the moment that it hears of it, as OpenAI's quickstart does."""

    def __init__(self, client):
        super().__init__()
        self.files, self.got, self.code, self.logs = client.files, [], "", ""

    def on_tool_call_delta(self, delta, snapshot):
        self.code += delta.code_interpreter.input or ""
        self.logs += "".join(o.logs for o in delta.code_interpreter.outputs or () if o.type == "logs")

    def on_image_file_done(self, image_file):
        self.got.append(self.files.content(image_file.file_id).read())

    def on_text_delta(self, delta, snapshot):
        self.got += [self.files.content(a.file_path.file_id).read() for a in delta.annotations or ()]


def streamed(talk):
    handler = Downloading(talk.client)
    with talk.runs.stream(thread_id=talk.id, assistant_id=talk.assistant.id, event_handler=handler) as stream:
        stream.until_done()
    return handler


def test_a_spreadsheet_gives_a_chart_then_a_download(client, model):
    upload = client.files.create(file=spreadsheet(), purpose="assistants")
    talk = Conversation(client, tools=[CODE])
    talk.say("Chart it", attachments=[{"file_id": upload.id, "tools": [CODE]}])
    model.will(runs(CHART), says("Here it is."))
    seen = streamed(talk)
    assert "/mnt/data/sales.xlsx" in text_of(model.requests[0]["messages"][0])
    assert (seen.code, seen.logs.strip()) == (CHART, "7")
    assert seen.got[0].startswith(b"\x89PNG")
    text, image = talk.messages()[-1].content
    assert text.text.value == "Here it is."
    [call] = talk.steps(seen.current_run)[0].step_details.tool_calls
    logs, figure = call.code_interpreter.outputs
    assert (logs.logs, figure.image.file_id) == (seen.logs, image.image_file.file_id)

    talk.say("As CSV, please")
    link = "sandbox:/mnt/data/out.csv"
    model.will(runs("sales.to_csv('out.csv', index=False)"), says("😀 [CSV](sand", link[4:-2], "sv)."))
    assert streamed(talk).got == [b"month,units\nMay,3\nJune,4\n"]
    answer = talk.messages()[-1]
    [part] = answer.content
    [annotation] = part.text.annotations
    assert part.text.value == f"😀 [CSV]({link})."
    assert (annotation.text, annotation.start_index, annotation.end_index) == (link, 9, 9 + len(link))
    assert [attachment.file_id for attachment in answer.attachments] == [annotation.file_path.file_id]
    assert client.files.retrieve(annotation.file_path.file_id).purpose == "assistants_output"
    # The model sees the code of the turn before, and no image in the assistant's mouth.
    past = model.requests[2]["messages"]
    assert [m["role"] for m in past] == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert "read_excel" in past[2]["tool_calls"][0]["function"]["arguments"]
    assert past[4]["content"] == "Here it is."


def test_events_come_in_the_hosted_order_and_a_traceback_goes_to_the_model(client, model):
    talk = Conversation(client, "Divide", tools=[CODE])
    model.will(runs("1 / 0"))
    events = list(talk.start(stream=True, tool_choice=CODE))
    assert names(events) == [*START, *TOOL, "run.step.completed", *MESSAGE, "run.completed"]
    assert "ZeroDivisionError" in talk.texts()[-1]


def test_a_file_that_the_model_does_not_mention_is_linked_all_the_same(client, model):
    talk = Conversation(client, "Write", tools=[CODE])
    model.will(runs("open('my notes.txt', 'w').write('hi')"), says("Done."))
    assert streamed(talk).got == [b"hi"]
    assert talk.texts()[-1] == "Done.\n\n[my notes.txt](sandbox:/mnt/data/my%20notes.txt)"


def test_an_unpacked_archive_does_not_bury_the_answer(client, model):
    talk = Conversation(client, "Unpack", tools=[CODE])
    code = "import os; os.mkdir('a')\nfor name in [*(f'a/{n}' for n in range(51)), 'sum']: open(name, 'w')"
    model.will(runs(code), says("Done."))
    talk.run()
    links = [link.text for link in talk.messages()[-1].content[0].text.annotations]
    assert (len(links), "sandbox:/mnt/data/sum" in links) == (50, True)


def test_code_and_a_function_in_one_round_are_two_steps(client, model):
    talk = Conversation(client, "Both", tools=[WEATHER, CODE])
    model.will(calls(("weather", {"city": "Oslo"}), ("code_interpreter", {"code": "6 * 7"})))
    run = talk.settled(talk.submit(talk.run(), "Rain"))
    steps = talk.steps(run)[:2]
    assert [step.step_details.tool_calls[0].type for step in steps] == ["code_interpreter", "function"]
    assert [text_of(message).strip() for message in model.requests[1]["messages"][-2:]] == ["Rain", "42"]


def test_a_function_may_have_the_tools_name(client, model):
    own = {"type": "function", "function": {"name": "code_interpreter"}}
    talk = Conversation(client, "Both", tools=[own, CODE])
    model.will(calls(("code_interpreter", {}), ("code_interpreter_2", {"code": "6 * 7"})))
    talk.settled(talk.submit(talk.run(), "Mine"))
    assert [text_of(message).strip() for message in model.requests[1]["messages"][-2:]] == ["Mine", "42"]


def until_logs(stream):
    while (
        not (event := until(stream, "thread.run.step.delta")[-1])
        .data.delta.step_details.tool_calls[0]
        .code_interpreter.outputs
    ):
        pass
    return event


def test_cancelling_stops_the_code_and_keeps_its_logs(client, model):
    talk = Conversation(client, "Spin", tools=[CODE])
    model.will(runs("print('started')\nwhile True: pass"))
    stream = talk.start(stream=True)
    run = next(stream).data
    until_logs(stream)
    talk.cancel(run)
    assert names(list(stream))[-2:] == ["run.step.cancelled", "run.cancelled"]
    [call] = talk.steps(run)[0].step_details.tool_calls
    assert call.code_interpreter.outputs[0].logs.startswith("started")


def test_after_a_crash_the_cell_runs_again_in_the_same_step(start_server, model):
    first, second = start_server(lease_seconds=LEASE), start_server(lease_seconds=LEASE)
    talk = Conversation(first.client, "Wait", tools=[CODE])
    model.will(runs("import time\nprint('begun')\ntime.sleep(1)\n'ended'"))
    stream = talk.start(stream=True)
    run = next(stream).data
    step_id = until_logs(stream).data.id
    first.process.kill()
    stream.close()

    talk = seen_from(second, talk)
    assert talk.settled(run).status == "completed"
    code_step, _ = talk.steps(run)
    [logs] = code_step.step_details.tool_calls[0].code_interpreter.outputs
    assert (code_step.id, logs.logs.split()[-2:]) == (step_id, ["begun", "'ended'"])
    assert len(model.requests) == 2
