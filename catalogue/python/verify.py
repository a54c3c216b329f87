"""Runs a caller's tests once, as `__main__`, and then every test that they defined and did not run."""

from __future__ import annotations

import ast
import atexit
import code as standard_code
import importlib.util
import inspect
import os
import re
import sys
import unittest
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import frameworks
import harness
import prelude
import process
import results
import watch
from harness import CODE, read
from results import TESTS

DEFINED = re.compile(r"^(?:(?:async +)?def|class) +(\w+)", re.MULTILINE)
IS_FOR_LEETCODE = re.compile(r"^class Solution\b", re.MULTILINE)
RUNS_THE_FILE = re.compile(r"""['"]code\.py['"]|\b(import_module|run_module|__import__)\(""")
# What the code defined, in the namespace that it shares with the tests.
codes_names: dict[str, object] = {}


def imports(tree: ast.Module) -> set[str]:
    found = set()
    for node in watch.statements(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            found.update(
                [node.module or ""] if isinstance(node, ast.ImportFrom) else [name.name for name in node.names]
            )
    return found


def needs_the_codes_names(source: str, imported: set[str]) -> bool:
    """Tests that load the code themselves choose when it runs: they may be capturing its output or its exit."""
    if "code" in imported or "solution" in imported and not os.path.exists("solution.py"):
        return False
    return not RUNS_THE_FILE.search(source) or any(f"{name}(" in source for name in DEFINED.findall(read(CODE)))


def with_standard_code(load: Callable[[], Any]) -> Any:
    """Imports a framework without that running the submission."""
    submission = sys.modules.pop("code", None)
    sys.modules["code"] = standard_code
    try:
        return load()
    finally:
        del sys.modules["code"]
        sys.modules.update({"code": submission} if submission else {})


def run_code(tests: ModuleType, code: str | ast.Module, name: str) -> None:
    """Runs the code in the tests' own namespace, as if they were one file."""
    sys.modules["code"] = tests
    vars(tests).update(__name__=name, __file__=CODE)
    exec(compile(code, CODE, "exec", dont_inherit=True), vars(tests))
    vars(tests).update(__name__="__main__", __file__=TESTS)
    codes_names.update(vars(tests))


def split_off_code(tree: ast.Module, source: str, code_lines: int) -> ast.Module:
    """Takes the code's statements out of a joined source. Their own file name marks the code's frames."""
    count = sum(statement.lineno <= code_lines for statement in tree.body)
    code, tree.body = ast.Module(tree.body[:count], []), tree.body[count:]
    with open(CODE, "w", encoding="utf-8") as file:
        file.write(source)
    return code


def run_top_level(tests: ModuleType, source: str, code_lines: int) -> None:
    tree = ast.parse(source, TESTS)
    joined = split_off_code(tree, source, code_lines) if code_lines else None
    imported = imports(tree) | (imports(joined) if joined else set())
    if IS_FOR_LEETCODE.search(code := read(CODE)):
        prelude.supply(code)
    watch.instrument(tree)
    if "doctest" in imported or ">>>" in source:
        with_standard_code(frameworks.record_doctest)
    if "pytest" in imported:
        with_standard_code(frameworks.record_pytest)
        sys.modules["_pytest.assertion.rewrite"].rewrite_asserts(tree, source.encode(), TESTS)
    program = compile(tree, TESTS, "exec", dont_inherit=True, optimize=0)
    if joined:
        run_code(tests, joined, "__main__")
    elif needs_the_codes_names(source, imported):
        run_code(tests, code, "code")
    try:
        exec(program, vars(tests))
    except SystemExit as error:
        # 5 is what a framework exits with when it finds no test of its kind; there may be others.
        if results.came_through_code(error) or error.code not in (
            None,
            0,
            *([5] if imported & {"unittest", "pytest"} else []),
        ):
            raise


def run_test(name: str, test: Callable[[], object]) -> None:
    try:
        frameworks.finish(test())
        results.test(name, "pass")
    except unittest.SkipTest as reason:
        results.test(name, "skip", str(reason))
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code and not results.came_through_code(error):
            return results.test(name, "pass")
        results.test(name, "fail", results.describe(error))
        harness.show(error)


def run_method(owner: type, name: str) -> None:
    instance = owner()
    getattr(instance, "setup_method", object)()
    frameworks.finish(getattr(instance, name)())
    getattr(instance, "teardown_method", object)()


def run_doctests(tests: ModuleType, own: dict[str, object]) -> None:
    """Leaves out the code's examples, which share the namespace and are often only loosely true."""
    doctest = sys.modules["doctest"]
    for test in doctest.DocTestFinder().find(tests):
        if test.name == "__main__" or test.name.split(".")[1] in own:
            doctest.DocTestRunner().run(test)


def run_the_rest(tests: ModuleType, source: str) -> None:
    own = {name: value for name, value in vars(tests).items() if getattr(value, "__module__", None) == "__main__"}
    own = {name: value for name, value in own.items() if codes_names.get(name) is not value}
    classes = {name: value for name, value in own.items() if isinstance(value, type)}
    loader = unittest.defaultTestLoader
    cases = [
        case
        for owner in classes.values()
        if issubclass(owner, unittest.TestCase)
        for case in loader.loadTestsFromTestCase(owner)
    ]
    cases = [case for case in cases if frameworks.unittest_name(case) not in results.seen]  # type: ignore[arg-type]
    plain = {
        name: value
        for name, value in own.items()
        if name.startswith("test") and name not in classes and callable(value)
    }
    uses_pytest = any(inspect.signature(test).parameters for name, test in plain.items() if name not in results.seen)
    for title, owner in classes.items():
        if title.startswith("Test") and not issubclass(owner, unittest.TestCase):
            plain.update(
                {f"{title}.{name}": partial(run_method, owner, name) for name in dir(owner) if name.startswith("test")}
            )
            uses_pytest = True
    plain = {name: test for name, test in plain.items() if name not in results.seen}
    uses_pytest |= any(name.startswith("setup_") for name in own)

    if (plain or cases) and ("pytest" in sys.modules or (uses_pytest and importlib.util.find_spec("pytest"))):
        pytest = (
            sys.modules["pytest"] if "@py_builtins" in vars(tests) else with_standard_code(frameworks.record_pytest)
        )
        if pytest.main([TESTS, "-q", "--no-header"]) not in (0, 5) and not results.failures:
            results.fail("pytest did not finish; see stdout.")
    else:
        for name, test in plain.items():
            run_test(name, test)
        if cases:
            unittest.TextTestRunner().run(unittest.TestSuite(cases))
    if frameworks.doctests_tried == ["none"]:
        sys.modules["doctest"].testmod(__import__("code"))
    elif ">>>" in source and not frameworks.doctests_tried:
        run_doctests(tests, own)


def end(pid: int, reached: list[bool]) -> None:
    """Runs after threads have been joined and the job's own exit handlers have run."""
    if os.getpid() == pid:
        for name in watch.unfinished if reached else ():
            results.test(name, "fail", "it never finished")
        harness.record(end=bool(reached))
    process.flush_and_exit(1 if results.failures else 0)


def exit_at_once(pid: int, status: int, real: Any = os._exit) -> None:
    """Replaces `os._exit`. The tests count as finished only if they call it themselves."""
    frame: Any = sys._getframe(1)
    by_the_tests = frame.f_code.co_filename == TESTS and frame.f_code.co_name == "<module>"
    if by_the_tests and status == 0 and os.getpid() == pid:
        run_the_rest(sys.modules["__main__"], "")
        end(pid, [True])
    real(status)


def main() -> None:
    frameworks.record_unittest()
    watch.install()
    request = harness.start()
    reached: list[bool] = []
    atexit.register(end, os.getpid(), reached)
    vars(os)["_exit"] = partial(exit_at_once, os.getpid())
    tests = harness.CodeModule("__main__")
    vars(tests).update({"__file__": TESTS, watch.NAME: watch.Watch})
    # Register the module under its file's name too, so that a framework which imports it does not run it again.
    sys.modules.update(__main__=tests, test_code=tests)
    sys.argv[0] = TESTS
    try:
        source = read(TESTS)
        run_top_level(tests, source, request["codeLines"])
        run_the_rest(tests, source.split("\n", request["codeLines"])[-1])
        reached.append(True)
    except BaseException as error:
        description = results.describe(error)
        results.fail(f"Failed at {description}" if description.startswith("line") else description)
        if not isinstance(error, SystemExit):
            harness.show(error)
        elif isinstance(error.code, str):
            print(error.code, file=sys.stderr)


main()
