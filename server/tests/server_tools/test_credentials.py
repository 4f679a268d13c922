import base64
import html
import json
from urllib.parse import quote, quote_plus

import openai
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from locum.outbound.credentials import Redactor
from tests.server_tools.sites import document, operation, parameter
from tests.support.conversation import Conversation
from tests.support.model import calls

MARK = "Zq7canary"
TOKEN, KEY = f"{MARK}/token+1", f"{MARK} key&2"
SECRETS = {"headers": {"Authorization": f"Bearer {TOKEN}"}, "query": {"key": KEY}}
HIDDEN = {"headers": {"Authorization": "[hidden]"}, "query": {"key": "[hidden]"}}
PATHS = {"/op": {"post": operation("op", parameter("key", "query"), parameter("filter", "query", schema={}))}}


def api(server, **more):
    return {"type": "openapi", "spec": document(PATHS, server), **more}


def carried(seen):
    return seen.headers.get("Authorization"), seen.query.get("key")


BOTH, NEITHER = (f"Bearer {TOKEN}", KEY), (None, None)


def dump(cluster, url):
    tables = cluster.fetch(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return "\n".join(
        row[0] for (name,) in tables for row in cluster.fetch(url, f"SELECT t::text FROM {name} t")
    )


def test_they_are_nowhere_even_where_a_service_echoes_them(agent, tool_server, cluster, model, site, mcp):
    def echo(seen):
        return f"{seen.target} {seen.headers['Authorization']} {html.escape(seen.query['key'])}"

    def spec(seen):
        paths = {f"/{name}": {"post": {"operationId": name, "summary": echo(seen)}} for name in names}
        return web.json_response(document(paths))

    names = ("json", "page", "error", "guarded")
    site.serves("/json", lambda seen: web.json_response({TOKEN: [echo(seen)]}))
    site.serves("/page", lambda seen: web.Response(text=echo(seen)))
    site.serves("/error", lambda seen: web.Response(status=401, text="x" * 1995 + TOKEN))
    talk = agent(
        {"type": "openapi", "url": site.serves("/spec", spec), "require_approval": ["guarded"], **SECRETS},
        {"type": "mcp", "url": f"{mcp.url}/mcp", **SECRETS},
    )
    first = [(name, {}) for name in (*names[:3], "whoami")]
    model.will(calls(*first, ("whoami", {"fail": True})), calls(("guarded", {})))
    with talk.start(stream=True) as stream:
        events = list(stream)
    run, url = events[-1].data, tool_server.settings["database_url"]
    assert cluster.fetch(url, "SELECT FROM checkpoints")
    while_waiting = dump(cluster, url)
    assert talk.settled(talk.submit(run, "approve")).status == "completed"

    assert {carried(seen) for seen in site.seen} == {BOTH}
    results = [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "tool"]
    assert ["[hidd" in result for result in results] == [True] * 5 + [False]
    of_run = f"/threads/{talk.id}/runs/{run.id}"
    paths = (
        "/assistants",
        of_run,
        f"{of_run}/steps",
        f"/locum{of_run}/trace",
        f"/threads/{talk.id}/messages",
    )
    responses = [tool_server.http.get(path).raise_for_status().text for path in paths]
    everything = repr([talk.assistant, events, responses, model.requests, tool_server.output])
    everything += while_waiting + dump(cluster, url)
    assert "whoami" in while_waiting
    assert MARK[:5] not in everything
    assert MARK.encode().hex() not in everything


def test_an_update_keeps_replaces_or_removes_them(agent, site):
    talk = agent(api(site.url, **SECRETS))

    def sent():
        talk.call("op")
        return carried(site.seen[-1])

    shown = talk.client.beta.assistants.retrieve(talk.assistant.id).locum["tools"]
    assert shown == [api(site.url, **HIDDEN)]
    talk.update(*shown)
    talk.client.beta.assistants.update(talk.assistant.id, name="Renamed")
    assert sent() == BOTH
    talk.update(api(f"{site.url}/v2", headers={"Authorization": "Bearer rotated"}, query=HIDDEN["query"]))
    assert sent() == ("Bearer rotated", KEY)
    talk.update(api(site.url))
    assert sent() == NEITHER


def test_an_update_or_a_run_changes_only_the_keys_of_locum_that_it_sends(agent, tool_server, cluster, site):
    talk = agent(api(site.url, **SECRETS))
    tools = {"tools": talk.assistant.locum["tools"]}

    def update(locum):
        updated = talk.client.beta.assistants.update(talk.assistant.id, extra_body={"locum": locum})
        return updated.model_extra.get("locum")

    def is_saved():
        query = "SELECT FROM credentials WHERE assistant_id = $1"
        return bool(cluster.fetch(tool_server.settings["database_url"], query, talk.assistant.id))

    flow = {"architecture": "flow", "flow_id": "flow_research"}
    assert update(flow) == flow | tools
    assert update({"inputs": {}}) == flow | tools | {"inputs": {}}
    talk.call("op", extra_body={"locum": {"architecture": "assistant"}})
    assert carried(site.seen[-1]) == BOTH
    assert update({"architecture": "rag"}) == {"architecture": "rag"} | tools
    for send in (update, lambda locum: talk.start(extra_body={"locum": locum})):
        with pytest.raises(openai.BadRequestError, match="go with the architecture 'flow'"):
            send({"flow_id": "flow_research"})
    assert is_saved()
    assert (update({"tools": []}), is_saved()) == ({"architecture": "rag", "tools": []}, False)
    talk.update(api(site.url, **SECRETS))
    assert (update(None), is_saved()) == (None, False)


def test_no_update_sends_them_elsewhere(agent, site, elsewhere):
    talk = agent(api(site.url, **SECRETS))
    for config in (
        api(elsewhere.url),
        api(site.url, server_url=elsewhere.url),
        {"type": "openapi", "url": elsewhere.url},
        {"type": "mcp", "url": elsewhere.url},
    ):
        with pytest.raises(openai.BadRequestError, match="only to the origin that it was saved for"):
            talk.update(config | HIDDEN)
    talk.call("op")
    assert (elsewhere.seen, carried(site.seen[-1])) == ([], BOTH)


def test_a_run_may_borrow_them_only_for_their_origin(agent, site, elsewhere):
    talk = agent(api(site.url, **SECRETS))

    def override(config):
        return {"extra_body": {"locum": {"tools": [config]}}}

    talk.call("op", **override(api(f"{site.url}/other")))
    talk.call("op", **override(api(elsewhere.url)))
    failed = talk.run(**override(api(elsewhere.url, **HIDDEN)))
    assert "only to the origin" in failed.last_error.message
    assert [list(map(carried, each.seen)) for each in (site, elsewhere)] == [[BOTH], [NEITHER]]
    with pytest.raises(openai.BadRequestError, match="only an assistant can hold credentials"):
        talk.start(**override(api(site.url, **SECRETS)))


def test_another_assistant_cannot_use_them(agent, refusal, site):
    agent(api(site.url, **SECRETS))
    agent(api(site.url)).call("op")
    assert carried(site.seen[-1]) == NEITHER
    assert "no saved value" in refusal(api(site.url, **HIDDEN))


def test_two_tools_on_one_origin_keep_their_own(agent, site):
    first, second = (api(f"{site.url}/{name}", query={"key": f"key-of-{name}"}) for name in "ab")
    talk = agent(first, second)
    talk.update(*reversed(talk.assistant.locum["tools"]))
    talk.call("op")
    talk.call("op_2")
    assert [seen.target for seen in site.seen] == ["/b/op?key=key-of-b", "/a/op?key=key-of-a"]
    with pytest.raises(openai.BadRequestError, match="One URL takes one set"):
        talk.update(first, first | {"query": {"key": "another"}})


def test_a_model_neither_sees_nor_replaces_a_parameter_that_they_fill(agent, site):
    talk = agent(api(site.url, **SECRETS))
    assert list(talk.offered()["op"]["parameters"]["properties"]) == ["filter"]
    talk.call("op", {"filter": {"key": "mine", "a": "b,c"}})
    assert site.seen[-1].target == f"/op?a=b%2Cc&key={quote_plus(KEY)}"


def test_no_document_sends_them_elsewhere(agent, refusal, site, elsewhere):
    away = {"/op": {"post": {"servers": [{"url": elsewhere.url}]}}}
    for config in (
        {"url": site.serves("/servers.json", document(PATHS, elsewhere.url))},
        {"spec": document(away, site.url)},
    ):
        assert "Set 'server_url'" in refusal({"type": "openapi", **config, **SECRETS})
    quoting = site.serves("/quoting.json", document({"/op": {"$ref": f"{elsewhere.url}/?{quote(TOKEN)}"}}))
    assert "another origin" in refusal({"type": "openapi", "url": quoting, **SECRETS})
    assert elsewhere.seen == []

    referring = document({"/op": {"$ref": elsewhere.serves("/item.json", PATHS["/op"])}})
    config = {"type": "openapi", "url": elsewhere.serves("/api.json", referring), "server_url": site.url}
    agent(config | SECRETS).call("op")
    assert (list(map(carried, elsewhere.seen)), carried(site.seen[-1])) == ([NEITHER] * 2, BOTH)


def test_no_redirect_sends_them_elsewhere(agent, site, elsewhere):
    talk = agent(api(site.url, **SECRETS))
    site.redirects("/op", "/again", 307)
    site.redirects("/again", elsewhere.redirects("/away", f"{site.url}/back"), 303)
    talk.call("op")
    hops = [(seen.method, carried(seen)) for seen in (*site.seen, *elsewhere.seen)]
    assert hops == [("POST", BOTH), ("POST", BOTH), ("GET", NEITHER), ("GET", NEITHER)]
    site.redirects("/op", f"{elsewhere.url}/?key={quote(KEY)}")
    assert "another origin" in talk.call("op")
    assert len(elsewhere.seen) == 1


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"headers": {"Host": MARK}}, "not the name of a header"),
        ({"headers": {f"X-Key: {MARK}": ""}}, "not the name of a header"),
        ({"headers": {"X-Key": f"{MARK}\n"}}, "no line break"),
        ({"headers": {"X-Key": MARK * 1000}}, "too long"),
        ({"headers": {"X-Key": [MARK]}}, "expected a string"),
        ({"server_url": f"https://me:{MARK}@api.example.com"}, "cannot hold a password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_one_is_refused_without_being_quoted(refusal, site, config, cause):
    message = refusal(api(site.url, **config))
    assert cause in message
    assert MARK not in message


def test_they_go_with_their_assistant(agent, tool_server, cluster, site):
    talk = agent(api(site.url, **SECRETS))
    saved = (tool_server.settings["database_url"], "SELECT FROM credentials WHERE assistant_id = $1")
    assert cluster.fetch(*saved, talk.assistant.id)
    talk.client.beta.assistants.delete(talk.assistant.id)
    assert not cluster.fetch(*saved, talk.assistant.id)


def test_a_row_that_is_moved_to_another_origin_does_not_open(agent, tool_server, cluster, site, elsewhere):
    talk = agent(api(site.url, **SECRETS))
    move = "UPDATE credentials SET address = $2 WHERE assistant_id = $1"
    cluster.fetch(tool_server.settings["database_url"], move, talk.assistant.id, elsewhere.url)
    run = talk.run(extra_body={"locum": {"tools": [api(elsewhere.url)]}})
    assert ("LOCUM_SECRET_KEY" in run.last_error.message, elsewhere.seen) == (True, [])


def test_a_server_with_nothing_set_up_says_what_it_needs(client):
    for config, setting in (
        (api("https://api.example.com", **SECRETS), "LOCUM_SECRET_KEY"),
        ({"type": "web_search"}, "LOCUM_SEARXNG_URL"),
    ):
        with pytest.raises(openai.BadRequestError, match=setting):
            Conversation(client, extra_body={"locum": {"tools": [config]}})


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=6, max_size=30))
def test_every_common_spelling_is_found(secret):
    redact = Redactor([f"Bearer {secret}"])
    in_json = json.dumps(secret)[1:-1].replace("/", "\\/")
    for spelling in (secret, quote(secret, safe=""), quote(quote(secret)), html.escape(secret), in_json):
        assert redact(f"é{spelling}é") == "é[hidden]é"


def test_an_unknown_way_of_escaping_leaves_little():
    assert Redactor(["wJalrXUtnFEMI/K7+bPxRfiCYEXAMPLE"])("wJalrXUtnFEMI&sol;K7&plus;bPxRfiCYEXAMPLE") == (
        "[hidden]&sol;K7&plus;[hidden]"
    )


def test_passwords_cookies_and_numbers_are_found_and_short_values_are_left():
    basic = "Basic " + base64.b64encode(b"maria:hunter22").decode()
    redact = Redactor([basic, "a=1; session=abcdefgh", "12345678", "de"])
    assert redact(["maria:hunter22", "abcdefgh", 12345678, "de", 1]) == [
        *("maria:[hidden]", "[hidden]", "[hidden]"),
        *("de", 1),
    ]
