"""Runs code as a notebook runs a cell."""

import ast
import io
import json
import linecache
import os
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from .display import display, show_figures
from .figures import PyplotFinder

_OURS = str(Path(__file__).parent)
_SHELL_LINE = re.compile(r"^([ \t]*)!(.*)", re.M)
_MAGIC_LINE = re.compile(r"^([ \t]*)%(matplotlib|config)\b.*", re.M)
_INSTALL_LINE = re.compile(r"^([ \t]*)[%!]?(?:pip3?|conda) +install\b.*", re.M)
_NO_INSTALLS = "[Nothing can be installed here. Use the packages that you have.]"


class Notebook:
    def __init__(self) -> None:
        self._count = 0
        # A real __main__, so that pickle and multiprocessing find what cells define.
        main = sys.modules["__main__"] = ModuleType("__main__")
        self._names = vars(main)
        self._names["display"] = display
        sys.argv = [""]
        sys.path.append("/mnt/data")
        sys.meta_path.insert(0, PyplotFinder())
        self._output = sys.stdout = sys.stderr = _new_output()
        settings = Path(os.environ["MPLCONFIGDIR"])
        settings.mkdir()
        for fonts in Path(sys.prefix, "share/matplotlib-cache").glob("*.json"):
            (settings / fonts.name).symlink_to(fonts)

    def run(self, code: str, variables: dict[str, Any] | None) -> str:
        """Returns the reply, as JSON."""
        self._names.update(variables or {})
        try:
            value = self._execute(code)
            if variables is None and value is not None and not code.rstrip().endswith(";"):
                display(value)
            reply = _as_json({"failed": False, "value": None if variables is None else value})
        except BaseException as error:
            has_failed = not isinstance(error, SystemExit) or bool(error.code)
            if has_failed:
                self._report(error)
            reply = _as_json({"failed": has_failed})
        try:
            show_figures()
        except Exception as error:
            self._report(error)
            reply = _as_json({"failed": True})
        self._restore_output()
        return reply

    def _execute(self, code: str) -> object:
        self._count += 1
        name = f"<cell {self._count}>"
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        try:
            tree = compile(code, name, "exec", ast.PyCF_ONLY_AST)
        except SyntaxError:
            tree = None
        if tree is None:
            tree = compile(_without_ipython(code), name, "exec", ast.PyCF_ONLY_AST)
        assert isinstance(tree, ast.Module)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, name, "exec"), self._names)
        if isinstance(last, ast.Expr):
            return eval(compile(ast.Expression(last.value), name, "eval"), self._names)
        return None

    def _report(self, error: BaseException) -> None:
        self._restore_output()
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OURS)]
        print("".join(report.format()), end="", flush=True)

    def _restore_output(self) -> None:
        """A cell may have closed or replaced it."""
        if self._output.closed:
            self._output = _new_output()
        sys.stdout = sys.stderr = self._output
        self._output.flush()


def _new_output() -> io.TextIOWrapper:
    """It serves as both stdout and stderr, so that they stay in order."""
    buffer = io.BufferedWriter(io.FileIO(1, "w", closefd=False))
    return io.TextIOWrapper(buffer, "utf-8", "replace", line_buffering=True)


def _without_ipython(code: str) -> str:
    """Models that learned from notebooks write `%matplotlib inline` and `!ls`."""
    code = _MAGIC_LINE.sub(r"\1pass", code)
    code = _INSTALL_LINE.sub(rf"\1print({_NO_INSTALLS!r})", code)
    return _SHELL_LINE.sub(lambda line: f"{line[1]}_exit_code = __import__('os').system({line[2]!r})", code)


def _as_json(reply: dict[str, object]) -> str:
    text = json.dumps(reply, default=_plain)
    return json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)


def _plain(value: Any) -> object:
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "columns"):
        return value.to_dict("records")
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset | range):
        return list(value)
    raise TypeError(f"The last expression's value must be JSON, and {type(value).__name__} is not.")
