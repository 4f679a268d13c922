"""The first start as a newcomer has it: no database, no back end and no key."""

import pytest

from tests.support.server import running_server

STARTER = "HuggingFaceTB/SmolLM2-360M-Instruct"


def ask(server, thread_id, assistant_id, question):
    with server.sdk(timeout=800).beta.threads.runs.stream(
        thread_id=thread_id,
        assistant_id=assistant_id,
        additional_messages=[{"role": "user", "content": question}],
    ) as stream:
        pieces = list(stream.text_deltas)
        run = stream.get_final_run()
    assert run.status == "completed", run
    assert run.usage.completion_tokens > 0
    return pieces


@pytest.mark.timeout(900)  # the model may have to be downloaded and converted
def test_the_starter_model_streams_an_answer_and_the_thread_survives_a_restart(tmp_path):
    settings = {"data_dir": tmp_path, "starter_model": STARTER, "api_key": None}
    question = "What is the capital of France?"
    with running_server(**settings) as first:
        model = first.wait_for_output(r"Model +(\S+)")[1]
        assistant = first.client.beta.assistants.create(
            model=model, instructions="Answer in one full sentence.", temperature=0
        )
        thread = first.client.beta.threads.create()
        pieces = ask(first, thread.id, assistant.id, question)
    assert len(pieces) > 1
    assert "Paris" in "".join(pieces)

    with running_server(**settings) as second:
        assert second.key == first.key
        kept = second.client.beta.threads.messages.list(thread.id, order="asc")
        assert [message.content[0].text.value for message in kept] == [question, "".join(pieces)]
        assert "Rome" in "".join(ask(second, thread.id, assistant.id, "And of Italy?"))
