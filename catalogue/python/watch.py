"""Notices which tests ran, and failures that would be swallowed: by a thread, a task, or a runner made by hand."""

from __future__ import annotations

import ast
import sys
import threading
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

import harness
import results

NAME = "__tollbox__"
# Each of these catches what a function raises, and goes on.
SWALLOWERS = ("threading", "concurrent", "multiprocessing", "asyncio")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
unfinished: list[str] = []


class Watch:
    """Surrounds the body of each function of the tests that is a test or asserts."""

    def __init__(self, name: str, is_test: bool, takes_arguments: bool) -> None:
        self.name, self.is_test, self.takes_arguments = name, is_test, takes_arguments

    def __enter__(self) -> None:
        if self.is_test:
            results.seen.add(self.name)
            unfinished.append(self.name)

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        caller: FrameType | None = sys._getframe(1).f_back
        is_detached = caller is None or caller.f_globals.get("__name__", "").startswith(SWALLOWERS)
        by_hand = is_detached or (caller is not None and caller.f_code.co_filename == results.TESTS)
        if self.is_test and type(error).__name__ not in ("CancelledError", "GeneratorExit"):
            unfinished.remove(self.name)
        if self.is_test and by_hand and "." not in self.name:
            # One that takes arguments may be a helper that is meant to raise.
            if (
                isinstance(error, AssertionError if self.takes_arguments else Exception)
                and "Skip" not in type(error).__name__
            ):
                results.test(self.name, "fail", results.describe(error))
            elif error is None:
                results.test(self.name, "pass")
        elif is_detached and isinstance(error, AssertionError) and not self.is_test:
            results.fail(f"An assertion failed in a thread or task at {results.describe(error)}")

    @staticmethod
    def caught() -> None:
        """Called from a handler that only prints what it caught."""
        error = sys.exc_info()[1]
        if isinstance(error, AssertionError) and harness.frames(error)[-1].tb_frame.f_code.co_filename == results.TESTS:
            results.fail(f"The tests caught a failure and went on, at {results.describe(error)}")


def statements(node: ast.AST) -> Iterator[ast.AST]:
    """Every statement within `node`. Expressions are most of a tree, and are not entered."""
    for field in ("body", "handlers", "orelse", "finalbody", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from statements(child)


def instrument(tree: ast.Module) -> None:
    scopes = [("", tree.body)] + [(f"{node.name}.", node.body) for node in tree.body if isinstance(node, ast.ClassDef)]
    names = {node: owner + node.name for owner, body in scopes for node in body if isinstance(node, FUNCTIONS)}
    for node in list(statements(tree)):
        if isinstance(node, FUNCTIONS):
            is_test = node in names and node.name.startswith("test")
            if is_test or any(isinstance(inner, ast.Assert) for inner in statements(node)):
                start = int(ast.get_docstring(node, clean=False) is not None)
                guard: Any = snippet(
                    f"with {NAME}({names.get(node, '')!r}, {is_test}, {bool(node.args.args)}): pass", node
                )
                guard.body = node.body[start:] or guard.body
                node.body[start:] = [guard]
        elif isinstance(node, ast.ExceptHandler) and only_reports(node):
            node.body.insert(0, snippet(f"{NAME}.caught()", node))


def only_reports(handler: ast.ExceptHandler) -> bool:
    kinds = {getattr(node, "id", getattr(node, "attr", type(node).__name__)) for node in ast.walk(handler)}
    return bool(kinds & {"print", "print_exc"}) and not kinds & {"Assert", "Raise"}


def snippet(source: str, place: ast.AST) -> ast.stmt:
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


def install() -> None:
    print_thread_error, warn_unawaited = threading.excepthook, vars(warnings)["_warn_unawaited_coroutine"]

    def thread_failed(event: Any) -> None:
        if event.exc_type is not SystemExit:
            results.fail(f"A thread failed at {results.describe(event.exc_value)}")
        print_thread_error(event)

    def never_awaited(coroutine: Any) -> None:
        code = coroutine.cr_code
        # The harness runs a test if nothing else does.
        if code.co_filename == results.TESTS and NAME in code.co_names and not code.co_name.startswith("test"):
            results.fail(f"{code.co_name}() was never awaited, so its assertions did not run.")
        warn_unawaited(coroutine)

    threading.excepthook = thread_failed
    vars(warnings)["_warn_unawaited_coroutine"] = never_awaited
