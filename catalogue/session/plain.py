"""Runs Python cells where IPython is not installed."""

from __future__ import annotations

import ast
import builtins
import linecache
import sys
from types import ModuleType

from cells import name_cell
from channel import Channel
from search_path import HERE

WARNING = "Magics and rich output need IPython, which is not installed here. The `data` environment has it."


class PlainExecutor:
    hidden_folders: tuple[str, ...] = (HERE,)

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.reset()

    def reset(self) -> None:
        self._count = 0
        # `pickle` looks for the cells' classes in `__main__`.
        self._module = sys.modules["__main__"] = ModuleType("__main__")
        # The usual `exit` closes standard input first.
        vars(self._module).update(__builtins__=builtins, exit=sys.exit, quit=sys.exit)

    def wait_for_request(self) -> None:
        pass

    def run(self, code: str) -> None:
        self._count += 1
        if self._count == 1:
            self._channel.send({"type": "warning", "text": WARNING})
        name = name_cell(self._count)
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        statements = _parse(code, name)
        last = statements[-1] if statements else None
        if isinstance(last, ast.Expr):
            statements.pop()
        exec(compile(ast.Module(statements, []), name, "exec", dont_inherit=True), vars(self._module))
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), name, "eval", dont_inherit=True), vars(self._module))
            if value is not None:
                self._channel.send_result({"text/plain": repr(value)}, is_main=True)


def _parse(code: str, name: str) -> list[ast.stmt]:
    lines = code.splitlines(keepends=True)
    first = next((line for line in lines if line.strip()), "")
    if indent := first[: len(first) - len(first.lstrip())]:
        code = "".join(line[len(indent) :] if line.startswith(indent) else line for line in lines)
    # `ast.parse` would add its own frame to a syntax error.
    tree: ast.Module = compile(code, name, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)  # type: ignore[assignment]
    return tree.body
