"""Each operation of a document becomes a tool."""

from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from yarl import URL

from locum.domain.server_tools import OpenApiConfig
from locum.domain.tools import Function
from locum.outbound.credentials import Credentials, Redactor
from locum.outbound.fetch import Fetched, Fetcher
from locum.tools.naming import chosen
from locum.tools.openapi.documents import Documents, given_document
from locum.tools.openapi.operations import Entry, entries, server_of, signature_of
from locum.tools.openapi.requests import Operation
from locum.tools.server_tool import MAX_ANSWER_BYTES, ServerTool, ToolFailed, ToolResult, redacting

_MAX_ERROR_CHARACTERS = 2000
# A float would round an amount with many digits.
_decode_exactly = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


async def address_of(config: OpenApiConfig) -> str:
    """The server of a document that the config itself holds."""
    return server_of(await given_document(config.spec))


async def openapi_tools(
    fetcher: Fetcher, config: OpenApiConfig, credentials: Credentials
) -> list[ServerTool]:
    documents = Documents(fetcher, credentials)
    tools = []
    with redacting(credentials.redact):
        root = await documents.root(config.url, config.spec)
        found = [entry async for entry in entries(documents, root)]
        wanted = chosen([entry.name for entry in found], config.operations)
        for entry in found:
            if entry.name not in wanted:
                continue
            if signature := await signature_of(documents, entry, credentials):
                server = fetcher.check(config.server_url or server_of(entry.node, entry.path_item, root))
                _check_origin(server, credentials)
                operation = Operation(entry.method, server, entry.path, signature, credentials)
                tools.append(_tool(fetcher, entry, operation))
            elif config.operations:
                raise ToolFailed(f"The body of '{entry.name}' is not JSON, a form or text.")
    if not tools:
        raise ToolFailed("The document has no operation that can be called.")
    return tools


def _check_origin(server: URL, credentials: Credentials) -> None:
    if credentials and not credentials.are_for(server):
        raise ToolFailed(
            f"The credentials are for {credentials.origin}, but the document sends calls to "
            f"{server.origin()}. Set 'server_url' to the URL that should get the calls and the credentials."
        )


def _tool(fetcher: Fetcher, entry: Entry, operation: Operation) -> ServerTool:
    redact, signature = operation.credentials.redact, operation.signature
    parameters = {"type": "object", "properties": signature.properties, "required": signature.required}
    function = Function(
        name=redact(entry.name), description=redact(entry.description), parameters=redact(parameters)
    )
    return ServerTool(function, partial(_call, fetcher, operation), operation.has_side_effects)


async def _call(fetcher: Fetcher, operation: Operation, arguments: dict[str, Any]) -> ToolResult:
    request, redact = await operation.request(arguments), operation.credentials.redact
    with redacting(redact, may_have_acted=operation.has_side_effects):
        answer = await fetcher.send(request, max_bytes=MAX_ANSWER_BYTES)
    result = _result(answer, redact)
    if not answer.is_success:
        raise ToolFailed(f"Status {answer.status}: {result.text[:_MAX_ERROR_CHARACTERS]}")
    return result


def _result(answer: Fetched, redact: Redactor) -> ToolResult:
    if not answer.body:
        return ToolResult(f"Status {answer.status}, with no content." if answer.is_success else "no content.")
    text = answer.text
    if "json" in answer.content_type:
        with suppress(ValueError, RecursionError):
            # Written anew, without the indentation and the escapes that would cost tokens.
            compact = msgspec.json.encode(redact(_decode_exactly(text)))
            return ToolResult(compact.decode(), msgspec.json.decode(compact))
    if "\0" in text:
        return ToolResult(redact(f"{len(answer.body):,} bytes of {answer.content_type}, which is not text."))
    text = redact(text)
    return ToolResult(text, text)
