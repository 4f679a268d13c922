import json
import re
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from locum.domain.errors import LocumError, RunFailed
from locum.domain.server_tools import OpenApiConfig
from locum.outbound.credentials import NO_CREDENTIALS
from locum.outbound.fetch import Fetcher
from locum.settings import Settings
from locum.tools import toolbox
from locum.tools.openapi import documents
from locum.tools.openapi.operations import Parameter, Signature
from locum.tools.openapi.requests import Operation
from locum.tools.openapi.tools import openapi_tools
from locum.tools.server_tool import ToolFailed
from locum.vault import Vault
from tests.server_tools.sites import document, operation, parameter
from tests.support.model import calls

TEXT = {"type": "string"}
LIST, RGB = ["blue", "a,b"], {"R": 1, "G": True}


@pytest.fixture
async def tools_of(site):
    fetcher = Fetcher([site.url.removeprefix("http://")])

    async def listed(paths=None, *, url=None, operations=None, **more):
        spec = None if url else document(paths, f"{site.url}/v1/", **more)
        config = OpenApiConfig(url=url, spec=spec, operations=operations)
        return {tool.function.name: tool for tool in await openapi_tools(fetcher, config, NO_CREDENTIALS)}

    yield listed
    await fetcher.close()


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def fields(**properties):
    return {"type": "object", "properties": properties}


def test_an_assistant_calls_an_api_with_no_client_code(agent, site):
    order = operation("get order", parameter("id", "path"), parameter("fields[]", "query"))
    url = site.serves("/docs/api.json", document({"/orders/{id}": {"get": order}}, "../v2"))
    site.serves("/v2/orders/7", {"state": "versandt ✓"})
    shop = agent({"type": "openapi", "url": url})
    assert shop.call("get_order", {"id": "7", "fields": "state"}) == '{"state":"versandt ✓"}'
    assert shop.call("get_order", {"id": "8"}) == '{"ok":true}'
    targets = ["/docs/api.json", "/v2/orders/7?fields%5B%5D=state", "/v2/orders/8"]
    assert [seen.target for seen in site.seen] == targets


def test_names_are_valid_and_never_clash(agent, site):
    paths = {
        "/a": {"get": operation("weather"), "post": operation("weather")},
        "/b/{id}": {"delete": {}, "get": operation("9" * 70)},
    }
    own = {"type": "function", "function": {"name": "weather"}}
    offered = agent({"type": "openapi", "spec": document(paths, site.url)}, tools=[own]).offered()
    assert list(offered) == ["weather", "weather_2", "weather_3", "op_" + "9" * 61, "DELETE_b_id"]


def test_only_the_named_operations_wait_for_approval(agent, site, model):
    spec = document({"/a": {"get": operation("read"), "delete": operation("drop all")}}, site.url)
    shop = agent({"type": "openapi", "spec": spec, "require_approval": ["drop all"]})
    shop.call("read")
    model.will(calls(("drop_all", {})))
    run = shop.run()
    assert (run.status, [seen.method for seen in site.seen]) == ("requires_action", ["GET"])
    assert shop.settled(shop.submit(run, "approve")).status == "completed"
    assert [seen.method for seen in site.seen] == ["GET", "DELETE"]


@pytest.mark.parametrize(
    ("place", "style", "explode", "value", "sent"),
    [
        ("path", None, None, "a/b?c#d é", "/a%2Fb%3Fc%23d%20%C3%A9"),
        ("path", None, None, LIST, "/blue,a%2Cb"),
        ("path", "simple", True, RGB, "/R=1,G=true"),
        ("path", "label", False, LIST, "/.blue,a%2Cb"),
        ("path", "label", True, RGB, "/.R=1.G=true"),
        ("path", "matrix", False, RGB, "/;c=R,1,G,true"),
        ("path", "matrix", True, LIST, "/;c=blue;c=a%2Cb"),
        ("query", None, None, "a&b=c+d", "/?c=a%26b%3Dc%2Bd"),
        ("query", None, None, LIST, "/?c=blue&c=a%2Cb"),
        ("query", None, None, RGB, "/?R=1&G=true"),
        ("query", None, None, False, "/?c=false"),
        ("query", None, None, None, "/"),
        ("query", "form", False, LIST, "/?c=blue,a%2Cb"),
        ("query", "spaceDelimited", None, LIST, "/?c=blue%20a%2Cb"),
        ("query", "pipeDelimited", None, LIST, "/?c=blue%7Ca%2Cb"),
        ("query", "deepObject", True, {"R": {"x": 1}}, "/?c%5BR%5D%5Bx%5D=1"),
    ],
)
async def test_styles(tools_of, site, place, style, explode, value, sent):
    get = operation("op", parameter("c", place, style=style, explode=explode))
    tools = await tools_of({"/{c}" if place == "path" else "/": {"get": get}})
    await tools["op"].call({"c": value})
    assert site.seen[0].target == "/v1" + sent


async def test_headers_cookies_and_json_parameters(tools_of, site):
    as_json = {"name": "id", "in": "query", "content": {"application/json": {"schema": fields(a=TEXT)}}}
    reserved = [parameter(name, "header") for name in ("Host", "Authorization", "X-Forwarded-Host")]
    get = operation("op", parameter("X-Tags", "header"), parameter("lang", "cookie"), as_json, *reserved)
    (tool,) = (await tools_of({"/{id}": {"get": get, "parameters": [parameter("id", "path")]}})).values()
    assert list(tool.function.parameters["properties"]) == ["id", "X-Tags", "lang", "id_2"]
    await tool.call({"id": "1", "X-Tags": ["a b", "c"], "lang": "de; x=y", "id_2": {"a": "b"}})
    (seen,) = site.seen
    assert (seen.headers["X-Tags"], seen.headers["Cookie"]) == ("a b,c", "lang=de%3B%20x%3Dy")
    assert seen.query == {"id": '{"a":"b"}'}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *(
            ({"id": part}, "into the path")
            for part in ("..", ".", "", "../admin", "a\\..\\b", "%2e%2e", "..;x", [])
        ),
        ({"id": "1", "X-Note": "a\r\nHost: b"}, "line break"),
        ({"id": "1", "force": True}, "Unknown argument 'force'"),
        ({"id": None}, "'id' is required"),
    ],
)
async def test_bad_arguments_send_nothing(tools_of, site, arguments, cause):
    tools = await tools_of({"/items/{id}": {"delete": operation("op", parameter("X-Note", "header"))}})
    with pytest.raises(ToolFailed, match=cause):
        await tools["op"].call(arguments)
    assert site.seen == []


@given(st.text("./\\%?#@:;&=+ 2eé\n", max_size=8), st.text(max_size=8))
async def test_arguments_stay_values(in_path, in_query):
    parameters = {"p": Parameter(name="p", place="path"), "q": Parameter(name="q", place="query")}
    signature = Signature({"p": TEXT, "q": TEXT}, [], parameters)
    get = Operation("GET", URL("http://api.test/v1"), "/{p}/tail", signature, NO_CREDENTIALS)
    with suppress(ToolFailed):
        url = URL(str((await get.request({"p": in_path, "q": in_query})).url))
        assert (url.host, [unquote(part) for part in url.raw_parts]) == (
            "api.test",
            ["/", "v1", in_path, "tail"],
        )
        assert parse_qsl(url.raw_query_string, keep_blank_values=True) == [("q", in_query)]


@pytest.mark.parametrize(
    ("media_type", "schema", "arguments", "sent"),
    [
        ("application/json", fields(a=TEXT, b=TEXT), {"a": "é", "b": None}, '{"a":"é","b":null}'),
        ("application/json", fields(id=TEXT), {"body": {"id": "2"}}, '{"id":"2"}'),
        ("application/json", fields(), {}, "{}"),
        ("application/merge-patch+json", {"type": "array"}, {"body": [1]}, "[1]"),
        ("application/x-www-form-urlencoded", fields(a=TEXT), {"a": ["x&y", "z"]}, "a=x%26y&a=z"),
        ("multipart/form-data", fields(a=TEXT), {"a": "text"}, 'name="a"\r\n\r\ntext\r\n'),
        ("text/csv", TEXT, {"body": "a,b"}, "a,b"),
    ],
)
async def test_bodies(tools_of, site, media_type, schema, arguments, sent):
    tools = await tools_of({"/{id}": {"patch": operation("op", body=schema, media_type=media_type)}})
    await tools["op"].call({"id": "1", **arguments})
    (seen,) = site.seen
    assert seen.headers["Content-Type"].partition(";")[0] == media_type
    assert sent in seen.body.decode() if "multipart" in media_type else sent == seen.body.decode()
    assert tools["op"].has_side_effects


async def test_answers(tools_of, site):
    (tool,) = (await tools_of({"/": {"get": operation("op")}})).values()
    assert not tool.has_side_effects

    async def result_of(**response):
        site.serves("/v1/", lambda _: web.Response(**response))
        return await tool.call({})

    assert (await result_of(text='{"a": [1]}', content_type="application/json")).data == {"a": [1]}
    assert (await result_of(text="{cut", content_type="application/json")).text == "{cut"
    assert (await result_of(text="grüß", charset="latin-1")).text == "grüß"
    assert (await result_of(status=204)).text == "Status 204, with no content."
    assert "not text" in (await result_of(body=b"\x89PNG\0", content_type="image/png")).text
    with pytest.raises(ToolFailed, match="Status 422: no such city"):
        await result_of(status=422, text="no such city")
    with pytest.raises(ToolFailed, match="larger than 10,000,000"):
        await result_of(body=bytes(10_000_001))


async def test_schemas_of_3_0_become_json_schema_without_references(tools_of):
    schemas = {
        "Id": {"type": "integer", "readOnly": True},
        "Base": {**fields(id=ref("Id"), name={**TEXT, "nullable": True, "example": "x"}), "required": ["id"]},
        "Tree": {
            "allOf": [
                ref("Base"),
                {"properties": {"children": {"type": "array", "items": ref("Tree")}}, "required": ["name"]},
                fields(name={"maxLength": 9}, size={"minimum": 0, "exclusiveMinimum": True}),
            ],
            "type": "object",
        },
    }
    paths = {"/": {"post": operation("op", body=ref("Tree"))}}
    (tool,) = (await tools_of(paths, components={"schemas": schemas}, openapi="3.0.3")).values()
    assert tool.function.parameters == {
        "type": "object",
        "properties": {
            "name": {"type": ["string", "null"], "maxLength": 9},
            "children": {"type": "array", "items": {"type": "object"}},
            "size": {"exclusiveMinimum": 0},
        },
        "required": ["name"],
    }


async def test_references_that_multiply_are_cut_short(tools_of):
    schemas = {f"S{n}": fields(**{f"p{i}": ref(f"S{n + 1}") for i in range(10)}) for n in range(30)}
    paths = {"/": {"post": operation("op", body=ref("S0"))}}
    (tool,) = (await tools_of(paths, components={"schemas": schemas | {"S30": TEXT}})).values()
    assert "p9" in tool.function.parameters["properties"]["p0"]["properties"]
    assert len(json.dumps(tool.function.parameters)) < 32_000


async def test_yaml_with_remote_references_and_servers(tools_of, site):
    site.serves("/spec/parts/country.yaml", "name: country\nin: query\nschema: {$ref: 'codes.yaml#/a~1b'}")
    site.serves("/spec/parts/codes.yaml", "a/b: {enum: [NO, on, 2024-01-31, 12:30, 010, 1.5, 2, true]}")
    spec = """
        openapi: 3.0.0
        servers: [{url: /wrong}]
        x-shared: &shared {parameters: [$ref: parts/country.yaml]}
        paths:
          /tax:
            servers: [{url: "/{version}", variables: {version: {default: v3}}}]
            get: {<<: *shared, operationId: tax, responses: {200: {$ref: never-fetched.yaml}}}
            put: {operationId: other, parameters: [$ref: never-fetched.yaml]}
    """
    (tool,) = (await tools_of(url=site.serves("/spec/api.yaml", spec), operations=["tax"])).values()
    codes = ["NO", "on", "2024-01-31", "12:30", "010", 1.5, 2, True]
    assert tool.function.parameters["properties"] == {"country": {"enum": codes}}
    await tool.call({"country": "NO"})
    assert [seen.target for seen in site.seen[2:]] == ["/spec/parts/codes.yaml", "/v3/tax?country=NO"]


async def test_the_number_of_documents_is_bounded(tools_of, site, monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENTS", 4)
    url = site.serves("/next", lambda _: web.json_response({"$ref": f"next?{len(site.seen)}"}))
    with pytest.raises(ToolFailed, match="more than 4 documents"):
        await tools_of({"/": {"$ref": url}})


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
ONE = {"/": {"get": operation("op")}}
SERVER = "https://api.example.com"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({}, "either 'url' or 'spec'"),
        ({"spec": {"swagger": "2.0"}}, "Convert it from Swagger"),
        ({"spec": "a: [1"}, "neither JSON nor YAML"),
        ({"spec": "a: &a [*a]"}, "neither JSON nor YAML"),
        ({"spec": "a: !!python/name:os.system"}, "neither JSON nor YAML"),
        ({"spec": "- " * 100_000}, "nesting"),
        ({"spec": LAUGHS}, "1,000,000 values"),
        ({"spec": document(ONE)}, "Set 'server_url'"),
        ({"spec": document(7, SERVER)}, "no operation"),
        ({"spec": document({"/": {"$ref": "#/nowhere"}}, SERVER)}, "leads nowhere"),
        ({"spec": document({"/": {"$ref": "#/paths/~1"}}, SERVER)}, "only to each other"),
        ({"spec": document({"/": {"$ref": "other.yaml"}}, SERVER)}, "is relative"),
        ({"spec": document({"/": {"$ref": "file:///no/such.yaml"}}, SERVER)}, "does not start with http"),
        ({"spec": document({"/": {"get": {"parameters": [{"name": "a"}]}}}, SERVER)}, "parameter of GET /"),
        ({"spec": document({f"/{n}": {"get": {}} for n in range(129)}, SERVER)}, "Choose at most 128"),
        ({"spec": document(ONE, SERVER), "operations": ["po"]}, "names 'po', which is not among.*: op"),
        ({"spec": document(ONE, SERVER), "require_approval": ["po"]}, "'require_approval' names 'po'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_config_is_refused_when_it_is_saved(refusal, config, cause):
    assert re.search(cause, refusal({"type": "openapi", **config}))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "{", "#", "#/paths", "//[", "object"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["$ref", "a"]), inner),
    max_leaves=3,
)


@given(st.data())
async def test_a_damaged_document_is_used_or_refused_with_a_reason(data):
    body = {"allOf": [ref("A"), {**fields(a=TEXT), "required": ["a"]}], "oneOf": [{"items": TEXT}]}
    post = operation("op", parameter("id", "path", description="Which."), body=body)
    spec = document({"/{id}": {"post": post}}, SERVER, components={"schemas": {"A": fields(a=ref("A"))}})
    spec = json.loads(json.dumps(spec))
    places, level = [], [spec]
    while level:
        found = [(v, key) for v in level for key in (v if isinstance(v, dict) else range(len(v)))]
        places, level = places + found, [v[key] for v, key in found if isinstance(v[key], dict | list)]
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = data.draw(JSON)
    with suppress(LocumError):
        for tool in await openapi_tools(Fetcher([]), OpenApiConfig(spec=spec), NO_CREDENTIALS):
            assert tool.function.parameters["type"] == "object"


def test_a_number_keeps_all_its_digits(agent, site):
    amounts = "[1234.567890123456789012,19.90,123456789012345678901234567890]"
    site.serves("/", lambda _: web.json_response(text=amounts))
    spec = document({"/": {"get": operation("op")}}, site.url)
    assert agent({"type": "openapi", "spec": spec}).call("op") == amounts


async def test_a_service_that_goes_down_fails_its_calls_and_keeps_its_tools(db, site, monkeypatch):
    monkeypatch.setattr(toolbox, "CACHE_SECONDS", 0)
    fetcher = Fetcher([site.url.removeprefix("http://")])
    box = toolbox.Toolbox(Settings(), db, fetcher, Vault(None), profile=None)
    claim = SimpleNamespace(project=1, run=SimpleNamespace(assistant_id="a", thread_id="t", tools=[]))
    config = OpenApiConfig(url=site.serves("/api.json", document({"/": {"post": operation("op")}})))
    await box.tools(claim, [config])
    site.serves("/api.json", lambda _: web.Response(status=503))
    site.redirects("/", "/", 307)
    (tool,) = await box.tools(claim, [config])
    with pytest.raises(ToolFailed, match=r"redirected more than .* may have taken effect"):
        await tool.call({})
    with pytest.raises(RunFailed, match=r"openapi tool at tools\[0\] .* status 503"):
        await box.tools(claim, [OpenApiConfig(url=f"{config.url}?new")])
    await box.close()
    await fetcher.close()


def test_the_guard_covers_documents_servers_references_and_redirects(agent, refusal, site, private):
    for config in (
        {"url": f"{private.url}/api.json"},
        {"url": site.redirects("/moved.json", private.url)},
        {"url": site.serves("/servers.json", document(ONE, private.url))},
        {"spec": document(ONE, site.url), "server_url": private.url},
        {"spec": document({"/": {"$ref": private.url}}, site.url)},
    ):
        assert "LOCUM_ALLOW_HOSTS" in refusal({"type": "openapi", **config})
    site.redirects("/", private.url)
    assert "LOCUM_ALLOW_HOSTS" in agent({"type": "openapi", "spec": document(ONE, site.url)}).call("op")
    assert private.seen == []
