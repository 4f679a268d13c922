"""Locum behind a gateway: its key and header, tokens, a prefix, forwarded headers and CORS."""

import time

import httpx2
import openai
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.utils import base64url_encode

from locum.api import oidc
from locum.api.gateway import guarded
from locum.domain.errors import SetupError, Unauthorized, Unavailable
from locum.settings import Settings
from tests.files.scenes import refusal
from tests.hosting.scenes import AUDIENCE, ORIGIN, PREFIX, Team, bearer, new_key, ok, running_issuer
from tests.support.conversation import Conversation


@pytest.fixture
def gateway(server):
    return new_key(server, role="gateway")["secret"]


def test_a_gateway_key_acts_in_the_project_that_it_names(server, replica, gateway, team):
    client = replica.sdk(api_key=gateway, default_headers={"X-Locum-Project": team.name})
    talk = Conversation(client, "Hello")
    assert talk.run().status == "completed"
    assert team.client.beta.threads.retrieve(talk.id).id == talk.id
    with pytest.raises(openai.NotFoundError):
        client.beta.threads.retrieve(talk.id, extra_headers={"X-Locum-Project": "default"})
    for path in ("/threads", "/locum/threads", "/locum/keys"):
        assert server.http.get(path, headers=bearer(gateway, x_locum_project=team.name)).status_code == 403
    team.change(disabled=True)
    assert server.http.get("/models", headers=bearer(gateway, x_locum_project=team.name)).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        [],
        [("x-locum-project", "")],
        [("x-locum-project", "nowhere")],
        [("x-locum-project", "default"), ("x-locum-project", "default")],
        [("x-locum-project", "default"), ("x-locum-admin-project", "default")],
        [("openai-project", "default")],
    ],
)
def test_a_gateway_key_is_refused_without_one_good_header(server, gateway, headers):
    assert server.http.get("/assistants", headers=[*bearer(gateway).items(), *headers]).status_code == 403


def test_the_header_is_trusted_with_no_other_key(server, issuer, team):
    other = Team(server)
    for secret in (team.secret, server.key, issuer.token(team.name)):
        response = server.http.get("/assistants", headers=bearer(secret, x_locum_project=other.name))
        assert "Only a gateway key" in refusal(response, 403)
    for headers in ({"x_locum_project": team.name}, {"openai_project": other.name}):
        assert (
            ok(server.http.get("/locum/me", headers=bearer(team.secret, **headers)))["project"] == team.name
        )


def test_a_token_is_a_members_key(server, replica, issuer, team):
    token = issuer.token(["staff", team.name, 7])
    talk = Conversation(server.sdk(api_key=token), "Hello")
    assert talk.run().status == "completed"
    me = ok(server.http.get("/locum/me", headers=bearer(token)))
    assert (me["project"], me["role"], me["may_inspect"]) == (team.name, "member", False)
    assert replica.http.get("/locum/me", headers=bearer(token)).status_code == 401


def test_wrong_tokens_are_refused(server, issuer):
    hour, stranger = 3600, rsa.generate_private_key(65537, 2048)
    wrong = {
        "expired": issuer.token("default", exp=time.time() - hour),
        '"exp"': issuer.token("default", exp=None),
        "not yet valid": issuer.token("default", nbf=time.time() + hour),
        "Audience": issuer.token("default", aud="another-api"),
        '"aud"': issuer.token("default", aud=None),
        "Invalid issuer": issuer.token("default", iss=issuer.url[:-1]),
        "verification failed": issuer.token("default", key=stranger),
        "does not publish": issuer.token("default", key=stranger, kid="new"),
        "not allowed": issuer.token("default", key="s" * 32, algorithm="HS256"),
        "alg value": issuer.token("default", key="", algorithm="none"),
        "Invalid header": "a.b.c",
        "critical extension": base64url_encode(rb'{"crit": ["\ud800"]}').decode() + ".e30.AA",
    }
    for said, token in wrong.items():
        assert said in refusal(server.http.get("/assistants", headers=bearer(token)), 401)


def test_a_token_must_name_one_project(server, issuer, team):
    for claim in (None, "nowhere", [], {"default": 1}, ["default", team.name]):
        response = server.http.get("/assistants", headers=bearer(issuer.token(claim)))
        assert "'groups' must name one project" in refusal(response, 403)


async def test_the_issuers_keys_are_cached_follow_rotation_and_outlast_an_outage(monkeypatch):
    with running_issuer() as issuer:
        checker = oidc.Issuer(issuer.url, AUDIENCE)

        async def accepts(token):
            return (await checker.claims(token.encode()))["groups"] == "p"

        monkeypatch.setattr(oidc, "_RECHECK_SECONDS", 1000)
        old = issuer.token("p")
        assert all([await accepts(old) for _ in range(5)])
        issuer.add_key("next")
        new = issuer.token("p", kid="next")
        with pytest.raises(Unauthorized):
            await accepts(new)
        assert issuer.fetches == 1

        monkeypatch.setattr(oidc, "_RECHECK_SECONDS", 0)
        assert await accepts(new)
        monkeypatch.setattr(oidc, "_FRESH_SECONDS", 0)
        del issuer.keys["rsa"]
        with pytest.raises(Unauthorized):
            await accepts(old)
        issuer.is_down = True
        assert await accepts(new)
        with pytest.raises(Unavailable):
            await accepts(old)


def test_everything_is_served_with_and_without_the_prefix(server):
    origin = server.url.removesuffix(f"{PREFIX}/v1")
    assert f"Console   {origin}{PREFIX}/console\n" in server.output
    for root in (origin + PREFIX, origin):
        assert httpx2.get(f"{root}/readyz").status_code == 200
        # 503 where the console has not been built.
        assert httpx2.get(f"{root}/console/threads").status_code in (200, 503)
        for closed in ("/v1/models", "/consoles", "/metrics", "/v1/console"):
            assert httpx2.get(root + closed).status_code == 401
        assert server.http.get(f"{root}/v1/models").status_code == 200
        azure = server.sdk(openai.AzureOpenAI, azure_endpoint=root, api_version="2024-05-01-preview")
        assert azure.beta.assistants.create(model="gpt-4o").id
    assert server.http.get(f"{origin}{PREFIX}v1/models").status_code == 404


def test_forwarded_headers_count_only_from_named_proxies(server, replica):
    headers = {"x-forwarded-for": "192.0.2.1, 192.0.2.2, 10.1.1.1", "x-forwarded-proto": "https"}
    seen = [ok(each.http.get("/locum/me", headers=headers)) for each in (server, replica)]
    assert [(me["address"], me["scheme"]) for me in seen] == [("192.0.2.2", "https"), ("127.0.0.1", "http")]


def test_cors_is_open_only_to_named_origins(server, replica):
    def answers(target, origin):
        asks = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
        url, headers = f"{target.url}/assistants", {"origin": origin}
        return httpx2.options(url, headers=headers | asks), httpx2.get(url, headers=headers)

    preflight, refused = answers(server, ORIGIN)
    assert (preflight.status_code, refused.status_code) == (204, 401)
    assert preflight.headers["access-control-allow-headers"] == "authorization"
    assert [r.headers["access-control-allow-origin"] for r in (preflight, refused)] == [ORIGIN] * 2
    for response in (*answers(server, f"{ORIGIN}.example.org"), *answers(replica, ORIGIN)):
        assert not [name for name in response.headers if name.startswith("access-control")]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("path_prefix", "/v1"),
        ("path_prefix", "/a b"),
        ("trusted_proxies", "*"),
        ("trusted_proxies", "nginx"),
        ("cors_origins", "app.example.com"),
        ("oidc_issuer", "https://login.example.com"),
    ],
)
def test_a_wrong_setting_is_named(name, value):
    with pytest.raises(SetupError, match=f"LOCUM_{name.upper()}"):
        guarded(None, None, Settings(api_key="key", **{name: value}))
