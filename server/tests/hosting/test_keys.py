import asyncio
import time

import pytest

from locum.api.identity import Identities
from locum.domain.errors import Unauthorized, Unavailable
from locum.domain.projects import NewKey
from locum.settings import Settings
from locum.store import directory, keys
from locum.vault import Vault
from tests.files.scenes import refusal, upload
from tests.hosting.scenes import PREFIX, Team, bearer, new_key, ok
from tests.support.conversation import eventually


def status(server, secret):
    return server.http.get("/assistants", headers=bearer(secret)).status_code


def test_the_first_key_is_an_admin_who_may_inspect(replica):
    assert ok(replica.http.get("/locum/me")) == {
        "object": "locum.caller",
        "project": "default",
        "role": "admin",
        "is_admin": True,
        "may_inspect": True,
        "address": "127.0.0.1",
        "scheme": "http",
    }


def test_a_secret_is_shown_once_and_never_stored(server, team, sql):
    shown = {name: value for name, value in team.key.items() if name != "secret"}
    assert shown == {
        "object": "locum.key",
        "id": team.key["id"],
        "project": team.name,
        "name": "",
        "role": "member",
        "may_inspect": False,
        "hint": team.secret[-4:],
        "created_at": team.key["created_at"],
        "rotated_at": None,
    }
    assert ok(server.http.get("/locum/keys", params={"project": team.name}))["data"] == [shown]
    (row,) = sql("SELECT * FROM keys WHERE id = $1", team.key["id"])
    assert team.secret[9:-4] not in repr(row) + server.output


def test_a_new_key_works_at_once_and_a_revoked_one_stops_on_every_replica(server, replica, team):
    assert status(replica, team.secret) == 200
    assert ok(server.http.delete(f"/locum/keys/{team.key['id']}"))["deleted"]
    assert status(server, team.secret) == 401
    eventually(lambda: status(replica, team.secret) == 401, seconds=6)
    assert server.http.delete(f"/locum/keys/{team.key['id']}").status_code == 404


def test_rotation_ends_the_old_secret_now_or_after_its_grace(server, team):
    def rotate(**body):
        return ok(server.http.post(f"/locum/keys/{team.key['id']}/rotate", json=body))["secret"]

    second = rotate()
    assert (status(server, team.secret), status(server, second)) == (401, 200)
    third = rotate(grace_seconds=1000)
    assert (status(server, second), status(server, third)) == (200, 200)
    fourth = rotate(grace_seconds=1)
    eventually(lambda: status(server, third) == 401)
    assert (status(server, second), status(server, fourth)) == (401, 200)
    rotate(grace_seconds=1000)
    server.http.delete(f"/locum/keys/{team.key['id']}")
    assert status(server, fourth) == 401


@pytest.mark.parametrize("role", ["member", "admin"])
def test_inspection_is_given_only_on_request(server, team, role):
    file_id = upload(team.client)
    for may_inspect, expected in ((False, [403, 400]), (True, [200, 200])):
        headers = bearer(new_key(server, project=team.name, role=role, may_inspect=may_inspect)["secret"])
        paths = ("/threads", f"/files/{file_id}/content")
        assert [server.http.get(path, headers=headers).status_code for path in paths] == expected


def test_only_an_admin_chooses_a_project_to_act_in(server, team):
    other = Team(server)
    assistant = other.client.beta.assistants.create(model="gpt-4o")
    response = server.http.get("/assistants", headers={"x-locum-admin-project": other.name})
    assert (ok(response)["first_id"], response.headers["openai-project"]) == (assistant.id, other.name)
    headers = bearer(team.secret, x_locum_admin_project=other.name)
    assert "admin key" in refusal(server.http.get("/assistants", headers=headers), 403)
    assert "not a project" in refusal(
        server.http.get("/assistants", headers={"x-locum-admin-project": "no"}), 403
    )


def test_a_metrics_key_reads_only_metrics(server, team):
    metrics = server.url.removesuffix("/v1") + "/metrics"
    secret = new_key(server, role="metrics")["secret"]
    assert server.http.get(metrics, headers=bearer(secret)).status_code == 200
    assert server.http.get(metrics.replace(PREFIX, ""), headers=bearer(team.secret)).status_code == 403
    assert status(server, secret) == 403


def test_a_disabled_project_refuses_its_keys_and_keeps_its_data(server, team):
    assistant = team.client.beta.assistants.create(model="gpt-4o")
    team.change(disabled=True)
    assert "is disabled" in refusal(team.request("GET", "/assistants"), 403)
    team.change(disabled=False)
    assert team.client.beta.assistants.retrieve(assistant.id) == assistant


def test_an_update_changes_only_what_it_names(server):
    team = Team(server, models=["other"], concurrent_runs=3, upstream_keys={"default": "sk-own"})
    assert team.project == {
        "object": "locum.project",
        "name": team.name,
        "created_at": team.project["created_at"],
        "models": ["other"],
        "upstream_keys": ["default"],
        "requests_per_minute": None,
        "concurrent_runs": 3,
        "storage_bytes": None,
        "retention_days": None,
        "disabled": False,
        "stored_bytes": 0,
    }
    changed = team.change(models=None, retention_days=30)
    assert changed == team.project | {"models": None, "retention_days": 30}
    assert changed in ok(server.http.get("/locum/projects"))["data"]
    assert team.change(upstream_keys=None) == changed | {"upstream_keys": []}


@pytest.mark.parametrize(
    ("path", "body", "code", "said"),
    [
        ("projects", {"name": "default"}, 400, "exists already"),
        ("projects", {"name": "a b"}, 400, "letters, digits"),
        ("projects", {"name": "p", "models": [""]}, 400, "Invalid 'models[0]'"),
        ("keys", {"project": ""}, 404, "no project named"),
        ("projects", {}, 400, "Missing required parameter: 'name'"),
        ("projects", {"name": "p", "models": []}, 400, "Invalid 'models'"),
        ("projects", {"name": "p", "models": ["\0"]}, 400, "Invalid 'models[0]'"),
        ("projects", {"name": "p", "requests_per_minute": 0}, 400, "below minimum"),
        ("projects", {"name": "p", "storage_bytes": 2**63}, 400, "Invalid 'storage_bytes'"),
        ("projects", {"name": "p", "upstream_keys": {"typo": "sk-own"}}, 400, "Those are: default"),
        ("projects", {"name": "p", "upstream_keys": {"default": "sk-own\n"}}, 400, "printable"),
        ("projects/default", {"upstream_keys": {"default": 5}}, 400, "expected a string"),
        ("projects/default", {"upstream_keys": ["sk-own"]}, 400, "expected an object"),
        ("projects/default", {"name": "q"}, 400, "Unknown parameter"),
        ("projects/%00", {}, 404, "no project named"),
        ("keys", {"project": "p"}, 404, "no project named 'p'"),
        ("keys", {"role": "king"}, 400, "not a supported value"),
        ("keys", {"role": "gateway", "may_inspect": True}, 400, "cannot have the right"),
        ("keys", {"role": "gateway", "project": "default"}, 400, "cannot be limited"),
        ("keys/sk-own%00/rotate", {}, 404, "No key has that id"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(server, path, body, code, said):
    before = server.http.get("/locum/projects").text, server.http.get("/locum/keys").text
    message = refusal(server.http.post(f"/locum/{path}", json=body), code)
    assert said in message
    assert "sk-own" not in message
    assert (server.http.get("/locum/projects").text, server.http.get("/locum/keys").text) == before


async def test_checking_keys_takes_few_queries_and_trusts_no_old_copy(db, monkeypatch):
    secret = (await keys.insert(db, 1, NewKey())).secret
    copy = directory.Directory(db, Vault(None))
    identities = Identities(copy, Settings(api_key="first"))
    queries, fetchval = [], db.reserved.fetchval
    monkeypatch.setattr(db.reserved, "fetchval", lambda query: queries.append(query) or fetchval(query))

    def check(secret):
        return identities.caller([(b"api-key", secret.encode())])

    for _ in range(100):
        assert (await check(secret)).role == "member"
    assert len(queries) == 1
    refusals = await asyncio.gather(*(check(f"sk-locum-{n}") for n in range(100)), return_exceptions=True)
    assert all(isinstance(each, Unauthorized) for each in refusals)
    assert len(queries) <= 3

    async def away(query):
        raise Unavailable("away")

    monkeypatch.setattr(db.reserved, "fetchval", away)
    assert await check(secret)
    monkeypatch.setattr(copy, "_current_at", time.monotonic() - 6)
    with pytest.raises(Unavailable):
        await check(secret)
    assert (await check("first")).is_admin
