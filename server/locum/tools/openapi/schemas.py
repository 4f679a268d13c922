"""From OpenAPI's schemas to JSON schemas with no references, small enough for a prompt."""

from typing import Any

import msgspec

from locum.tools.openapi.documents import Documents, Node

Schema = dict[str, Any]

MAX_DESCRIPTION = 500
_MAX_CHOICES = 1000
_MAX_BYTES = 32_000
# A schema that is too large is cut off at the next of these depths.
_DEPTHS = (16, 6, 4, 3, 2, 1, 0)
_COPIED = {
    *("type", "format", "enum", "const", "default", "pattern", "minLength", "maxLength", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems", "uniqueItems"),
}


class _TooLarge(Exception):
    pass


async def inlined(documents: Documents, node: Node) -> Schema:
    for depth in _DEPTHS:
        try:
            return await _Inlining(documents).schema(node, depth, ())
        except _TooLarge:
            continue
    return {}


class _Inlining:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._bytes = 0

    async def schema(self, node: Node, depth: int, enclosing: tuple[int, ...]) -> Schema:
        if isinstance(node["$ref"].value, str):
            identity = id((await self._documents.target(node)).value)
            # Where a schema contains itself, the inner one gets no parts.
            depth = 0 if identity in enclosing else depth
            enclosing = (*enclosing, identity)
        node = await self._documents.resolved(node)
        schema = _own_keywords(node)
        self._bytes += len(msgspec.json.encode([schema, node["required"].value])) + 16
        if self._bytes > _MAX_BYTES:
            raise _TooLarge
        if depth > 0:
            schema = await self._with_parts(schema, node, depth - 1, enclosing)
        if schema.get("type") == "array":
            schema.setdefault("items", {})  # some back ends insist on it
        if node["nullable"].value is True and isinstance(schema.get("type"), str):
            schema["type"] = [schema["type"], "null"]
        return schema

    async def _with_parts(self, schema: Schema, node: Node, depth: int, enclosing: tuple[int, ...]) -> Schema:
        set_by_service = set()
        for name, part in node["properties"].members():
            if (await self._documents.resolved(part))["readOnly"].value is True:
                set_by_service.add(name)
            else:
                schema.setdefault("properties", {})[name] = await self.schema(part, depth, enclosing)
        names = [each.value for each in node["required"].elements() if isinstance(each.value, str)]
        if required := [name for name in names if name not in set_by_service]:
            schema["required"] = required
        for keyword in ("items", "additionalProperties"):
            if isinstance(node[keyword].value, dict):
                schema[keyword] = await self.schema(node[keyword], depth, enclosing)
            elif keyword != "items" and isinstance(node[keyword].value, bool):
                schema[keyword] = node[keyword].value
        # Few back ends know `oneOf`, and the service checks the difference anyway.
        for keyword, spelled in (("anyOf", "anyOf"), ("oneOf", "anyOf"), ("prefixItems", "prefixItems")):
            if parts := [await self.schema(part, depth, enclosing) for part in node[keyword].elements()]:
                schema[spelled] = parts
        for part in node["allOf"].elements():
            schema = _merged(await self.schema(part, depth, enclosing), schema)
        return schema


def _own_keywords(node: Node) -> Schema:
    schema = {key: part.value for key, part in node.members() if key in _COPIED}
    if isinstance(schema.get("enum"), list) and len(schema["enum"]) > _MAX_CHOICES:
        del schema["enum"]
    if isinstance(description := node["description"].value, str) and description:
        schema["description"] = description[:MAX_DESCRIPTION]
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        # OpenAPI 3.0 has a flag where JSON Schema has the number.
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    return schema


def _merged(first: Schema, second: Schema) -> Schema:
    merged = first | second
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        merged["properties"] = {n: _merged(ours.get(n, {}), theirs.get(n, {})) for n in ours | theirs}
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys(first["required"] + second["required"]))
    return merged
