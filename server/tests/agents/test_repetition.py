from tests.support.conversation import WEATHER, Conversation
from tests.support.model import calls, says


def always_calls(arguments):
    return lambda request: calls(("weather", arguments())) if request.get("tools") else says("I give up")


def rounds_until_answer(talk, outputs):
    run, rounds = talk.run(), 0
    while run.status == "requires_action" and rounds < 20:
        run, rounds = talk.settled(talk.submit(run, outputs(rounds))), rounds + 1
    return rounds, run.status


def test_a_model_that_repeats_one_call_is_made_to_answer(client, model):
    model.behaviour = always_calls(lambda: {"city": "Paris"})
    talk = Conversation(client, "Hi", tools=[WEATHER])
    assert rounds_until_answer(talk, lambda _: "same") == (4, "completed")
    assert talk.texts()[-1] == "I give up"
    assert rounds_until_answer(talk, lambda number: f"{number}% done") == (13, "completed")


def test_different_calls_go_on(client, model):
    model.behaviour = always_calls(lambda: {"city": f"City {len(model.requests)}"})
    talk = Conversation(client, "Hi", tools=[WEATHER])
    assert rounds_until_answer(talk, lambda _: "same") == (20, "requires_action")
