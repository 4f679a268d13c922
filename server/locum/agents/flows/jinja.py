"""Jinja's sandbox, narrowed until its work can be counted. This module is slow to import.

Values are JSON, so there is nothing to call. Every operand is weighed before it is used and every pass
of a `for` is charged, which bounds time and memory alike. A value is never read as a template.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import wraps
from typing import Any

import jinja2
import msgspec
from jinja2 import ChainableUndefined, Undefined, nodes
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from locum.agents.flows.excerpts import READ_CHARACTERS, excerpt
from locum.agents.flows.filters import FILTERS, SLOW_ON_TEXT, TESTS
from locum.agents.flows.values import (
    MAX_DEPTH,
    Names,
    TemplateFault,
    is_too_deep,
    require_room,
    to_json,
    to_text,
)

# In units of about ten nanoseconds.
_WORK = 25_000_000
_STEP = 50
_MISS = 250
_LARGEST_NUMBER = 2**63
_MOST_PARTS = 2000
_LOOP_FIELDS = frozenset({"index", "index0", "revindex", "revindex0", "first", "last", "length"})
_ALLOWED = (
    *(nodes.Template, nodes.Output, nodes.If, nodes.For, nodes.Assign, nodes.Name, nodes.Literal),
    *(nodes.Pair, nodes.Keyword, nodes.CondExpr, nodes.Filter, nodes.Test, nodes.Getitem, nodes.Getattr),
    *(nodes.Slice, nodes.Concat, nodes.Compare, nodes.Operand, nodes.BinExpr, nodes.UnaryExpr, nodes.Call),
)

_work_left: ContextVar[int] = ContextVar("work_left")


def _charge(work: int) -> None:
    _work_left.set(left := _work_left.get() - work)
    if left < 0:
        raise TemplateFault("takes too much work; use a code node for heavy computing")


def _weighed(value: Any) -> Any:
    if isinstance(value, str):
        _charge(_STEP + len(value))
    elif isinstance(value, list | tuple | dict):
        text = to_json(value)
        require_room(len(text))
        _charge(_STEP + len(text) + _STEP * text.count(b","))
    elif isinstance(value, int) and abs(value) >= _LARGEST_NUMBER**2:
        raise TemplateFault("makes too large a number")
    else:
        _charge(_STEP)
    return value


def _metered(function: Callable[..., Any], empty: object, *, is_slow: bool = False) -> Callable[..., Any]:
    """`map` and `select` call filters and tests too, so the meter is on the function itself."""
    at = int(hasattr(function, "jinja_pass_arg"))
    is_lenient = function in (FILTERS["default"], FILTERS["tojson"])

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for value in (*arguments[at:], *keywords.values()):
            _weighed(value)
        if is_slow and isinstance(arguments[at], str):
            _charge(_STEP * len(arguments[at]))
        if arguments[at] is None and not is_lenient:
            arguments = (*arguments[:at], empty, *arguments[at + 1 :])
        result = function(*arguments, **keywords)
        return _weighed(list(result) if isinstance(result, Iterator) else result)

    return call


def _passes(items: Iterable[object] | None, parts: int) -> list[object]:
    listed = list(items or ())
    _charge(len(listed) * parts * _STEP)
    return listed


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    _charge(len(numbers) * _STEP)
    return list(numbers)


def _excerpt(value: object, about: object, length: int) -> str:
    text, topic = to_text(value), to_text(about)
    if len(text) > length:
        _charge(_STEP * (min(len(text), READ_CHARACTERS) + min(len(topic), READ_CHARACTERS)))
    return excerpt(text, topic, length)


class _Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(SandboxedEnvironment.default_binop_table)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Only data, so `x.items` is a key and never a method."""
        _charge(_STEP)
        if isinstance(obj, LoopContext) and argument in _LOOP_FIELDS:
            return getattr(obj, argument)
        try:
            return obj[argument]
        except (TypeError, LookupError):
            _charge(_MISS)
            return self.undefined(name=to_text(argument)[:100])

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if not (isinstance(left, int | float) and isinstance(right, int | float)):
            return _combine(operator, _weighed(left), _weighed(right))
        is_huge = operator == "**" and abs(left) > 1 and right > _LARGEST_NUMBER.bit_length()
        if is_huge or abs(result := self.binop_table[operator](left, right)) >= _LARGEST_NUMBER:
            raise TemplateFault("makes too large a number")
        return result


def _combine(sign: str, left: Any, right: Any) -> Any:
    if left is None or right is None or isinstance(left, Undefined) or isinstance(right, Undefined):
        raise TemplateFault(f"uses an empty value with '{sign}'; give it a default, as in x | default(0)")
    if sign == "*":
        repeated, times = (right, left) if isinstance(left, int) else (left, right)
        require_room(len(to_text(repeated)) * operator.index(times))
    elif sign != "+":
        raise TemplateFault(f"uses '{sign}' on something that is not a number")
    return _weighed(left * right if sign == "*" else left + right)


_FILTERS: dict[str, Callable[..., Any]] = {**FILTERS, "excerpt": _excerpt}
_SANDBOX = _Sandbox(undefined=ChainableUndefined, optimized=False, keep_trailing_newline=True)
_SANDBOX.globals = {}
# Ours have a space in their names, so no template can write them.
_SANDBOX.filters = {
    name: _metered(function, ChainableUndefined(), is_slow=name in SLOW_ON_TEXT)
    for name, function in _FILTERS.items()
} | {
    " weighed": _weighed,
    " passes": _passes,
    " range": _range,
    " sliced": lambda value: ChainableUndefined() if value is None else _weighed(value),
    " text": lambda value: _weighed(to_text(value)),
}
_SANDBOX.tests = {name: _metered(function, None) for name, function in TESTS.items()}


def _through(name: str, value: nodes.Node, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, f" {name}", list(arguments), [], None, None)


class _Metering(NodeTransformer):
    """Refuses what cannot be counted, and has the rest count itself."""

    def generic_visit(self, node: nodes.Node, *_: Any, **__: Any) -> nodes.Node:
        _check(node)
        parts = sum(1 for _ in node.find_all(nodes.Node)) if isinstance(node, nodes.For) else 0
        node = super().generic_visit(node)
        match node:
            case nodes.For():
                node.iter = _through("passes", node.iter, nodes.Const(parts))
            case nodes.Output() | nodes.Concat():
                node.nodes = [_through("text", part) for part in node.nodes]
            case nodes.List() | nodes.Tuple(ctx="load"):
                node.items = [_through("weighed", item) for item in node.items]
            case nodes.Pair():
                node.key, node.value = _through("weighed", node.key), _through("weighed", node.value)
            case nodes.Compare() | nodes.Operand():
                node.expr = _through("weighed", node.expr)
            case nodes.Getitem(arg=nodes.Slice()):
                node.node = _through("sliced", node.node)
            case nodes.Getitem():
                node.arg = _through("weighed", node.arg)
            case nodes.Call():
                return _through("range", *node.args)
        return node


def _check(node: nodes.Node) -> None:
    if not isinstance(node, _ALLOWED) or (isinstance(node, nodes.For) and node.recursive):
        raise TemplateFault("may use only the tags if, for and set NAME = VALUE")
    if isinstance(node, nodes.Call):
        is_range = isinstance(node.node, nodes.Name) and node.node.name == "range"
        if not (is_range and node.args) or node.kwargs or node.dyn_args or node.dyn_kwargs:
            raise TemplateFault("calls something other than range(); use a filter, as in x | upper")
    if isinstance(node, nodes.Filter | nodes.Test):
        kind, known = ("filter", _FILTERS) if isinstance(node, nodes.Filter) else ("test", TESTS)
        if node.name not in known:
            raise TemplateFault(f"uses '{node.name}', which is not a known {kind}")
    if isinstance(node, nodes.Const) and isinstance(node.value, int) and node.value >= _LARGEST_NUMBER:
        raise TemplateFault("has too large a number")


@dataclass(frozen=True, slots=True)
class Template:
    _compiled: jinja2.Template
    _keeps_type: bool
    # Compiling takes time in proportion to this.
    parts: int
    # Each name that it reads, with the key that it takes from it where that is written out.
    reads: frozenset[tuple[str, str | None]]
    # The names that it writes out once, unchanged and unconditionally, and has no other use for.
    quotes: frozenset[str]

    def value(self, names: Names, *, shares_work: bool = False) -> Any:
        """With `shares_work` it has only the work that the template before it left over."""
        if not shares_work:
            _work_left.set(_WORK)
        try:
            context = self._compiled.new_context(names, shared=True)  # type: ignore[arg-type]
            text = "".join(self._compiled.root_render_func(context))
            if not self._keeps_type:
                require_room(len(text))
                # Refuses half of a surrogate pair, which a string literal can spell.
                text.encode()
                return text
            encoded = to_json(context.vars["value"])
            require_room(len(encoded))
            if is_too_deep(value := msgspec.json.decode(encoded)):
                raise TemplateFault(f"makes a value that is nested more than {MAX_DEPTH} deep")
            return value
        except TemplateFault:
            raise
        except Exception as error:  # Filters and operators raise all sorts for the wrong kind of value.
            raise TemplateFault(f"failed: {str(error)[:200]}") from None

    def text(self, names: Names) -> str:
        return to_text(self.value(names))


def template(source: str) -> Template:
    return _compile(lambda: _SANDBOX.parse(source))


def expression(source: str) -> Template:
    def parse() -> nodes.Template:
        inner = source.strip()
        if inner.startswith("{{") and inner.endswith("}}"):
            inner = inner[2:-2]
        parser = Parser(_SANDBOX, inner, state="variable")
        parsed = parser.parse_expression()
        if not parser.stream.eos:
            raise TemplateFault("is more than one expression")
        return nodes.Template([nodes.Output([parsed])])

    return _compile(parse)


def _compile(parse: Callable[[], nodes.Template]) -> Template:
    try:
        tree = parse()
        parts = sum(1 for _ in tree.find_all(nodes.Node))
        if parts > _MOST_PARTS:
            raise TemplateFault(f"has more than {_MOST_PARTS:,} parts")
        reads, quotes = frozenset(_reads(tree, {"range"})), _quotes(tree)
        match tree.body:
            case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
                tree.body, keeps_type = [nodes.Assign(nodes.Name("value", "store"), only)], True
            case _:
                keeps_type = False
        tree = _Metering().visit(tree)
        tree.set_lineno(1).set_environment(_SANDBOX)
        # With no work allowed, Jinja cannot compute constants as it compiles.
        idle = copy_context()
        idle.run(_work_left.set, 0)
        return Template(idle.run(_SANDBOX.from_string, tree), keeps_type, parts, reads, quotes)
    except jinja2.TemplateSyntaxError as error:
        raise TemplateFault(f"has a mistake in line {error.lineno}: {error.message}") from None
    except (RecursionError, SyntaxError, MemoryError, ValueError):
        raise TemplateFault("is nested too deeply, or has too large a number") from None


def _reads(node: nodes.Node, own: set[str]) -> Iterator[tuple[str, str | None]]:
    """`own` gathers the names that the template itself has set."""
    match node:
        case (
            nodes.Getattr(node=nodes.Name(name=name), attr=key)
            | nodes.Getitem(node=nodes.Name(name=name), arg=nodes.Const(value=str(key)))
        ):
            yield from [] if name in own else [(name, key)]
        case nodes.Name(ctx="store"):
            own.add(node.name)
        case nodes.Name():
            yield from [] if node.name in own else [(node.name, None)]
        case nodes.Assign():
            yield from _reads(node.node, own)
            yield from _reads(node.target, own)
        case nodes.For():
            for outer in (node.iter, *node.else_):
                yield from _reads(outer, own)
            inside = own | {"loop"}
            for inner in filter(None, (node.target, node.test, *node.body)):
                yield from _reads(inner, inside)
        case _:
            for child in node.iter_child_nodes():
                yield from _reads(child, own)


def _quotes(tree: nodes.Template) -> frozenset[str]:
    used = [name.name for name in tree.find_all(nodes.Name)]
    written = (part for block in tree.body if isinstance(block, nodes.Output) for part in block.nodes)
    return frozenset(p.name for p in written if isinstance(p, nodes.Name) and used.count(p.name) == 1)
