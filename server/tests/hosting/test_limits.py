"""What a project may use: models, an upstream key, requests, runs and storage."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.api import rates
from tests.files.scenes import refusal, upload
from tests.hosting.scenes import Team, bearer, new_key, ok
from tests.support.conversation import Conversation, eventually
from tests.support.model import Gate, refuses, says, text_of

HELLO = [{"role": "user", "content": "Hello"}]


def test_a_project_sees_and_uses_only_its_models(server, model):
    team = Team(server, models=["other"])
    client = team.client
    assert [each.id for each in client.models.list()] == ["other"]
    talk = Conversation(client, "Hello")
    for attempt in (
        lambda: client.beta.assistants.create(model="scripted"),
        lambda: client.beta.assistants.update(talk.assistant.id, model="scripted"),
        lambda: talk.start(model="scripted"),
        lambda: client.chat.completions.create(model="scripted", messages=HELLO),
        lambda: client.models.retrieve("scripted"),
    ):
        with pytest.raises(openai.APIStatusError, match=r"The models here are: other\."):
            attempt()
    for architecture in ("assistant", "chatbot"):
        assert talk.run(extra_body={"locum": {"architecture": architecture}}).status == "completed"
    client.chat.completions.create(model="gpt-4o", messages=HELLO)
    assert [request["model"] for request in model.requests] == ["other"] * 3


def test_health_covers_the_callers_models_and_generates_nothing(server, model):
    team = Team(server, models=["other", "misspelt"])
    healthy = {
        "object": "locum.model.health",
        "id": "other",
        "backend": "default",
        "is_default": True,
        "reachable": True,
        "problem": None,
        "context_window": None,
        "tools": "native",
    }
    unlisted = {"id": "misspelt", "is_default": False, "problem": "The back end does not list 'misspelt'."}
    assert ok(team.request("GET", "/locum/models/health"))["data"] == [healthy, healthy | unlisted]
    everyone = ok(server.http.get("/locum/models/health"))["data"]
    assert [(each["id"], each["is_default"]) for each in everyone] == [("scripted", True), ("other", False)]
    assert model.requests == []


def test_a_projects_upstream_key_replaces_the_servers(server, model, sql):
    team = Team(server, upstream_keys={"default": "sk-of-the-team"})
    for client in (team.client, server.client):
        Conversation(client, "Hello").run()
        client.chat.completions.create(model="gpt-4o", messages=HELLO)
    model.will(refuses(401, "The key sk-of-the-team is wrong"))
    failure = Conversation(team.client, "Hello").run().last_error.message
    assert "refused this project's upstream key" in failure
    assert "sk-of-the-team" not in failure + repr(sql("SELECT * FROM upstream_keys")) + server.output
    assert team.change(upstream_keys={"default": None})["upstream_keys"] == []
    Conversation(team.client, "Hello").run()
    own, shared = ["Bearer sk-of-the-team"], ["Bearer sk-of-the-server"]
    assert [h.getall("authorization") for h in model.headers] == [own, own, shared, shared, own, shared]


def test_a_replica_without_the_secret_key_does_not_use_the_servers_instead(server, replica, model):
    team = Team(server, upstream_keys={"default": "sk-of-the-team"})
    run = Conversation(replica.sdk(api_key=team.secret), "Hello").run()
    assert "LOCUM_SECRET_KEY" in run.last_error.message
    assert model.requests == []
    body = {"upstream_keys": {"default": "sk-new"}}
    assert "Set LOCUM_SECRET_KEY" in refusal(replica.http.post(f"/locum/projects/{team.name}", json=body))


def test_the_rate_limit_has_openais_headers_and_is_counted_in_each_process(server, replica, team):
    assert "x-ratelimit-limit-requests" not in team.request("GET", "/models").headers
    team.change(requests_per_minute=2)
    responses = [team.request("GET", "/models") for _ in range(3)]
    assert [
        (r.status_code, r.headers["x-ratelimit-limit-requests"], r.headers["x-ratelimit-remaining-requests"])
        for r in responses
    ] == [(200, "2", "1"), (200, "2", "0"), (429, "2", "0")]
    assert responses[0].headers["x-ratelimit-reset-requests"] == "30s"
    assert 10 < int(responses[2].headers["retry-after"]) <= 30
    with pytest.raises(openai.RateLimitError) as refused:
        upload(team.client, bytes(8 * 2**20))
    assert refused.value.code == "rate_limit_exceeded"
    assert replica.http.get("/models", headers=bearer(team.secret)).status_code == 200
    assert server.http.get("/models").status_code == 200
    admin = bearer(new_key(server, project=team.name, role="admin")["secret"])
    assert server.http.delete(f"/locum/keys/{team.key['id']}", headers=admin).status_code == 200


@given(st.integers(1, 50), st.lists(st.floats(0, 5), max_size=200))
def test_the_rate_is_kept_and_the_advised_wait_is_enough(limit, pauses):
    clock, allowance, granted = [0.0], rates.Rates(), 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rates, "monotonic", lambda: clock[0])
        for pause in pauses:
            clock[0] += pause
            wait, headers = allowance.spend(1, limit)
            if wait:
                clock[0] += int(dict(headers)[b"retry-after-ms"]) / 1000 + 1e-6
                assert not allowance.spend(1, limit)[0]
            granted += 1
            assert granted <= limit + clock[0] * limit / 60 + 1e-6


def test_runs_past_the_limit_are_refused_until_one_ends(server, model):
    team, gate = Team(server, concurrent_runs=2), Gate()
    model.behaviour = lambda request: says(gate, "Done")
    talks = [Conversation(team.client, "Hello") for _ in range(6)]

    def start(talk):
        try:
            return talk, talk.start()
        except openai.RateLimitError:
            return None

    with ThreadPoolExecutor(6) as pool:
        started = [*filter(None, pool.map(start, talks))]
    assert len(started) == 2
    other = Conversation(server.client, "Hello")
    started.append((other, other.start()))
    gate.open()
    assert [talk.settled(run).status for talk, run in started] == ["completed"] * 3
    team.change(concurrent_runs=1)
    assert [talk.run().status for talk in talks] == ["completed"] * 6


def test_storage_counts_files_and_parts_on_every_replica(server, replica):
    team = Team(server, storage_bytes=1000)
    first = upload(team.client, bytes(600))
    draft = team.client.uploads.create(
        bytes=800, filename="a.txt", mime_type="text/plain", purpose="assistants"
    )
    team.client.uploads.parts.create(draft.id, data=bytes(400))
    # The SDK's retries would be in vain.
    elsewhere = replica.sdk(api_key=team.secret, max_retries=2)
    for attempt in (
        lambda: upload(elsewhere, bytes(1)),
        lambda: upload(elsewhere, bytes(20 * 2**20)),
        lambda: elsewhere.uploads.parts.create(draft.id, data=bytes(400)),
    ):
        with pytest.raises(openai.RateLimitError, match="storage limit of 1,000 bytes") as refused:
            attempt()
        assert refused.value.code == "insufficient_quota"
        assert refused.value.request.headers["x-stainless-retry-count"] == "0"
    assert team.stored_bytes() == 1000
    team.client.files.delete(first)
    team.client.uploads.cancel(draft.id)
    assert team.stored_bytes() == 0
    upload(elsewhere, bytes(1000))


def test_uploads_at_once_never_pass_the_storage_limit(server):
    team = Team(server, storage_bytes=1000)

    def send(_):
        form = {"files": {"file": ("a.txt", bytes(300))}, "data": {"purpose": "assistants"}}
        return team.request("POST", "/files", **form).status_code

    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(send, range(12)))
    assert set(statuses) <= {200, 429}
    assert team.stored_bytes() == 300 * statuses.count(200) <= 1000


def test_a_flood_leaves_room_for_another_project_and_lets_it_go_ahead(replica, model):
    loud, quiet, gate = Team(replica), Team(replica), Gate()
    model.behaviour = lambda request: says(gate, "Done")
    flood = [Conversation(loud.client, "loud") for _ in range(13)]
    for talk in flood[:12]:
        talk.start()
    with pytest.raises(openai.RateLimitError):
        flood[12].start()
    Conversation(quiet.client, "quiet").start()
    gate.open()
    eventually(lambda: len(model.requests) == 13)
    # First come, first served would put it thirteenth. It is third, unless it was slow to join the line.
    assert [text_of(request["messages"][-1]) for request in model.requests].index("quiet") < 8
