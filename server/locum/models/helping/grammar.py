"""Reduces a client's schema to what every constrained decoder takes. The rest is checked afterwards."""

from typing import Any

_MOST_NODES = 2000
_DEEPEST = 12
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_FORMATS = ("date", "time", "date-time", "uuid")
# A decoder spells a bound out in rules, so a large one is left to the check.
_LARGEST_COUNT = 64


def simplified(schema: dict[str, Any]) -> dict[str, Any]:
    """Has no references, so it can be placed inside another schema. Keeps the descriptions."""
    return _Simplifier(schema).visit({"type": "object", **schema}, 0)


class _Simplifier:
    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._nodes = 0

    def visit(self, schema: Any, depth: int) -> dict[str, Any]:
        self._nodes += 1
        if not isinstance(schema, dict) or depth > _DEEPEST or self._nodes > _MOST_NODES:
            return {}
        if (target := self._target(schema)) is not None:
            rest = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
            return self.visit({**target, **rest}, depth + 1)
        kept = {"description": schema["description"]} if isinstance(schema.get("description"), str) else {}
        return kept | self._shape(schema, depth + 1)

    def _shape(self, schema: dict[str, Any], depth: int) -> dict[str, Any]:
        if "const" in schema:
            return {"enum": [schema["const"]]}
        if _list(schema, "enum"):
            return {"enum": schema["enum"]}
        options = _list(schema, "anyOf") or _list(schema, "oneOf")
        options = options if "properties" not in schema else []
        if options := options or [{**schema, "type": kind} for kind in _list(schema, "type")]:
            return {"anyOf": [self.visit(option, depth) for option in options]}
        kind = schema.get("type", "object" if "properties" in schema else None)
        if kind == "object":
            return self._object(schema, depth)
        shape: dict[str, Any] = {"type": kind} if kind in _TYPES else {}
        if kind == "array":
            shape["items"] = self.visit(schema.get("items"), depth)
            shape |= _integers(schema, ("minItems", "maxItems"), range(_LARGEST_COUNT))
        elif kind == "integer":
            shape |= _integers(schema, ("minimum", "maximum"), range(-(2**31), 2**31))
        elif kind == "string" and schema.get("format") in _FORMATS:
            shape["format"] = schema["format"]
        return shape

    def _object(self, schema: dict[str, Any], depth: int) -> dict[str, Any]:
        properties = schema.get("properties")
        if not isinstance(properties, dict) or (not properties and schema.get("additionalProperties")):
            return {"type": "object"}
        required = {name for name in _list(schema, "required") if isinstance(name, str)}
        return {
            "type": "object",
            "properties": {name: self.visit(inner, depth) for name, inner in properties.items()},
            "required": [name for name in properties if name in required],
            "additionalProperties": False,
        }

    def _target(self, schema: dict[str, Any]) -> dict[str, Any] | None:
        reference, target = schema.get("$ref"), None
        if len(_list(schema, "allOf")) == 1:
            target = schema["allOf"][0]
        elif isinstance(reference, str) and reference.startswith("#"):
            target = self._root
            for step in reference.split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else None


def _list(schema: dict[str, Any], key: str) -> list[Any]:
    value = schema.get(key)
    return value if isinstance(value, list) else []


def _integers(schema: dict[str, Any], keys: tuple[str, ...], within: range) -> dict[str, int]:
    return {key: schema[key] for key in keys if type(schema.get(key)) is int and schema[key] in within}
