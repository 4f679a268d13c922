"""What a document says about an operation, and the arguments that a model gives for it."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urljoin

from msgspec import Struct
from msgspec import field as renamed

from locum.domain.server_tools import HEADER_NAME, TRANSPORT_HEADERS
from locum.outbound.credentials import Credentials
from locum.tools.naming import take_name
from locum.tools.openapi.documents import Documents, Node
from locum.tools.openapi.schemas import MAX_DESCRIPTION, Schema, inlined
from locum.tools.server_tool import ToolFailed

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
JSON = re.compile(r"application/([\w.-]+\+)?json")
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

_MAX_SUMMARY = 1024  # the most that some back ends accept
_MAX_PARAMETERS = 500
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch")
# OpenAPI says to ignore the first three. The rest would let a model choose another host, path or method.
_RESERVED_HEADERS = {"accept", "content-type", "authorization", *TRANSPORT_HEADERS}
_ROUTING_HEADER = re.compile(r"(x-)?forwarded.*|x-(original|rewrite)-ur[il]|x-(http-)?method.*|proxy-.*")
_ARGUMENT_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


class Serialisation(Struct, kw_only=True):
    style: str | None = None
    explode: bool | None = None


class Parameter(Serialisation, kw_only=True):
    name: str
    place: Literal["path", "query", "header", "cookie"] = renamed(name="in")
    required: bool = False
    description: str | None = None
    # With this in place of a schema, the value is sent as JSON.
    content: dict[str, Any] | None = None


class _Variable(Struct):
    default: str | int


class _Server(Struct):
    url: str
    variables: dict[str, _Variable] = {}


@dataclass(frozen=True)
class Body:
    media_type: str
    is_required: bool
    encoding: dict[str, Serialisation]
    # The argument that holds it. With none, its fields are arguments of their own.
    argument: str | None


@dataclass(frozen=True)
class Entry:
    """An operation as it stands in the document."""

    method: str
    path: str
    node: Node
    path_item: Node

    @property
    def place(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def name(self) -> str:
        return str(self.node["operationId"].value or self.place)

    @property
    def description(self) -> str:
        texts = (self.node[key].value for key in ("summary", "description"))
        joined = "\n".join(dict.fromkeys(text.strip() for text in texts if isinstance(text, str)))
        return joined.strip()[:_MAX_SUMMARY] or self.place


@dataclass
class Signature:
    """The arguments of an operation, and where each goes."""

    properties: dict[str, Schema] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    body: Body | None = None


async def entries(documents: Documents, root: Node) -> AsyncIterator[Entry]:
    for path, reference in root["paths"].members():
        if path.startswith("/"):
            item = await documents.resolved(reference)
            for method in _METHODS:
                if isinstance(item[method].value, dict):
                    yield Entry(method.upper(), path, await documents.resolved(item[method]), item)


def server_of(*nodes: Node) -> str:
    """The first server of the first node that has any. The last node is the document."""
    first = next((server for node in nodes for server in node["servers"].elements()), None)
    server = first.read(_Server, "'servers'") if first else _Server("/")
    defaults = {name: str(variable.default) for name, variable in server.variables.items()}
    try:
        url = urljoin(nodes[-1].base, PLACEHOLDER.sub(lambda found: defaults[found[1]], server.url))
    except (KeyError, ValueError):
        url = ""
    if "://" not in url:
        raise ToolFailed("The document's 'servers' give no complete URL. Set 'server_url'.")
    return url


async def signature_of(documents: Documents, entry: Entry, credentials: Credentials) -> Signature | None:
    """None if the operation needs a body that a model cannot write, such as a file."""
    signature = Signature()
    for parameter, node in await _parameters(documents, entry):
        if _is_for_the_model(parameter, credentials):
            argument = take_name(parameter.name, set(signature.properties))
            holder = next((media for _, media in node["content"].members()), node)
            schema = await inlined(documents, holder["schema"])
            if parameter.description:
                schema["description"] = parameter.description[:MAX_DESCRIPTION]
            signature.parameters[argument], signature.properties[argument] = parameter, schema
            if parameter.required or parameter.place == "path":
                signature.required.append(argument)
    body = await documents.resolved(entry.node["requestBody"])
    media_types = [media_type for media_type, _ in body["content"].members()]
    if usable := [media_type for media_type in media_types if _preference(media_type) is not None]:
        media_type = min(usable, key=lambda each: _preference(each) or 0)
        schema = await inlined(documents, body["content"][media_type]["schema"])
        _add_body(signature, body, media_type, schema)
    elif media_types:
        return None
    return signature


async def _parameters(documents: Documents, entry: Entry) -> list[tuple[Parameter, Node]]:
    # A document may leave a placeholder undeclared.
    implied = [
        Node({"name": name, "in": "path", "schema": {"type": "string"}}, "")
        for name in PLACEHOLDER.findall(entry.path)
    ]
    found = {}
    for reference in (
        *implied,
        *entry.path_item["parameters"].elements(),
        *entry.node["parameters"].elements(),
    ):
        node = await documents.resolved(reference)
        parameter = node.read(Parameter, f"a parameter of {entry.place}")
        found[parameter.place, parameter.name] = parameter, node
    if len(found) > _MAX_PARAMETERS:
        raise ToolFailed(f"{entry.place} has more than {_MAX_PARAMETERS} parameters.")
    return list(found.values())


def _is_for_the_model(parameter: Parameter, credentials: Credentials) -> bool:
    name, saved_headers = parameter.name.lower(), {name.lower() for name in credentials.headers}
    match parameter.place:
        case "header":
            is_reserved = name in _RESERVED_HEADERS | saved_headers or _ROUTING_HEADER.fullmatch(name)
            return bool(HEADER_NAME.fullmatch(name)) and not is_reserved
        case "cookie":
            return "cookie" not in saved_headers
        case "query":
            return parameter.name not in credentials.query
    return True


def bare(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def _preference(media_type: str) -> int | None:
    kind = bare(media_type)
    if JSON.fullmatch(kind) or kind == "*/*":
        return 0 if kind == "application/json" else 1
    if kind in (FORM, MULTIPART):
        return 2 if kind == FORM else 3
    return 4 if kind.startswith("text/") or kind.endswith("xml") else None


def _add_body(signature: Signature, body: Node, media_type: str, schema: Schema) -> None:
    encoding = {
        name: part.read(Serialisation, "a body's 'encoding'")
        for name, part in body["content"][media_type]["encoding"].members()
    }
    if _preference(media_type) == 4:
        schema = {"type": "string", "description": f"The body, as {media_type}."}
    fields = schema.get("properties", {})
    is_required = body["required"].value is True
    # Small models do best with flat arguments.
    if (
        fields
        and all(_ARGUMENT_NAME.fullmatch(name) and name not in signature.properties for name in fields)
        and not (schema.get("additionalProperties", False) is not False or "anyOf" in schema)
    ):
        argument = None
        signature.properties |= fields
        signature.required += [name for name in schema.get("required", ()) if name in fields]
    else:
        argument = take_name("body", set(signature.properties))
        signature.properties[argument] = schema
        # An object with no required field is sent as `{}` if the model leaves it out.
        if is_required and (schema.get("type") != "object" or schema.get("required")):
            signature.required.append(argument)
    sent_as = "application/json" if media_type == "*/*" else media_type
    signature.body = Body(sent_as, is_required, encoding, argument)
