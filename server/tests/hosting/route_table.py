"""Every route of the application, and every place in a request to it that can hold an id.

Paths come from the router. Bodies and queries come from the structs that each handler parses.
"""

import ast
import inspect
import re
import textwrap
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec import inspect as shapes

from locum.api import application
from locum.domain.common import PageQuery

CURSORS = ("after", "before")
_NAMES_AN_OBJECT = re.compile(rf"\w+_ids?|project|{'|'.join(CURSORS)}")
_PARSERS = {"parse": "body", "changes": "body", "parse_changes": "body", "options": "query"}
_RAW_READERS = {"Form", "object", "body", "json", "form", "stream"}


@dataclass(frozen=True)
class Slot:
    """Where an id goes. `name` is that of the world's attribute that has one."""

    name: str
    is_tried: bool = False


@dataclass
class Route:
    method: str
    path: str
    body: set = field(default_factory=set)
    query: set = field(default_factory=set)
    calls: set = field(default_factory=set)

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def parameters(self):
        return re.findall(r"{(\w+)}", self.path)

    @property
    def reads_raw_body(self):
        return bool(self.calls & _RAW_READERS) and not self.body


def routes(bodies):
    found = []
    for entry in application.create(None).routes:
        for handler in entry.route_handlers:
            for method in sorted(handler.http_methods - {"OPTIONS", "HEAD"}):
                found.append(Route(str(method), entry.path_format))
                _note_calls(found[-1], handler.fn, set())
                if kind := bodies.get(str(found[-1])):
                    found[-1].body = {kind}
    return sorted(found, key=str)


def _note_calls(route, function, seen):
    """Follows calls to other functions of the api package."""
    seen.add(function)
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
        if not isinstance(node, ast.Call):
            continue
        called = ast.unparse(node.func)
        name = called.rpartition(".")[2]
        route.calls.add(name)
        if called == "request.page":
            route.query.add(PageQuery)
        for argument in node.args:
            kind = function.__globals__.get(ast.unparse(argument))
            if isinstance(kind, type) and issubclass(kind, Struct):
                getattr(route, _PARSERS.get(name, "body")).add(kind)
        helper = function.__globals__.get(called)
        if inspect.isfunction(helper) and helper.__module__.startswith("locum.api") and helper not in seen:
            _note_calls(route, helper, seen)


def smallest(kind, extras):
    """JSON that the struct accepts. `extras` adds to the required fields, by the name of a struct."""
    return _smallest(shapes.type_info(kind), "", extras)


def with_each_slot(kind, extras):
    """For each field that can name an object, however deep: its place, and JSON that tries it."""
    return _with_each_slot(shapes.type_info(kind), "", extras, ())


def _smallest(shape, name, extras):
    match shape:
        case shapes.StructType():
            required = {f.encode_name: _smallest(f.type, f.name, extras) for f in shape.fields if f.required}
            tag = {shape.tag_field: shape.tag} if shape.tag else {}
            return required | tag | extras.get(shape.cls.__name__, {})
        case shapes.UnionType():
            return _smallest(shape.types[0], name, extras)
        case shapes.ListType():
            return [_smallest(shape.item_type, name, extras)]
        case shapes.LiteralType():
            return shape.values[-1]
        case shapes.StrType():
            return Slot(_singular(name)) if _NAMES_AN_OBJECT.fullmatch(name) else "words"
        case shapes.IntType() | shapes.FloatType():
            return shape.ge or 1
    return {}


def _with_each_slot(shape, name, extras, within):
    match shape:
        case shapes.StructType() if shape.cls not in within:
            for each in shape.fields:
                for place, inner in _with_each_slot(each.type, each.name, extras, (*within, shape.cls)):
                    whole = _smallest(shape, name, extras) | {each.encode_name: inner}
                    yield (each.encode_name, *place), whole
        case shapes.UnionType():
            for member in shape.types:
                yield from _with_each_slot(member, name, extras, within)
        case shapes.CollectionType():
            found = _with_each_slot(shape.item_type, name, extras, within)
            yield from ((place, [inner]) for place, inner in found)
        case shapes.DictType():
            found = _with_each_slot(shape.value_type, name, extras, within)
            yield from ((place, {"words": inner}) for place, inner in found)
        case shapes.StrType() if _NAMES_AN_OBJECT.fullmatch(name):
            yield (), Slot(_singular(name), is_tried=True)


def _singular(name):
    return re.sub("_ids$", "_id", name)


def filled(template, id_for):
    if isinstance(template, dict):
        return {name: filled(value, id_for) for name, value in template.items()}
    if isinstance(template, list):
        return [filled(value, id_for) for value in template]
    return id_for(template) if isinstance(template, Slot) else template
