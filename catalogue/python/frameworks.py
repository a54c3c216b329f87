"""Records the results of unittest, doctest and pytest, even if the tests start them and discard the result."""

from __future__ import annotations

import sys
import traceback
import unittest
from collections.abc import Callable, Coroutine
from typing import Any

import harness
import results

UNITTEST_RESULTS = {
    "addSuccess": "pass",
    "addExpectedFailure": "pass",
    "addSkip": "skip",
    "addError": "fail",
    "addFailure": "fail",
    "addUnexpectedSuccess": "fail",
    "addSubTest": "fail",
}
SKIPPED_BY_CODE = "The code under test raised a skip, which only the tests may do."
doctests_tried: list[str] = []


def after(owner: object, name: str, listener: Callable[..., None]) -> None:
    """Calls `listener` with the result and the arguments of each call of a method."""
    original = getattr(owner, name)

    def method(*args: object, **options: object) -> object:
        result = original(*args, **options)
        listener(result, *args)
        return result

    setattr(owner, name, method)


def unittest_name(case: unittest.TestCase) -> str:
    return case.id().replace("__main__.", "").replace("test_code.", "")


def record_unittest() -> None:
    def listener(result: str) -> Callable[..., None]:
        def on_result(_returned: object, _self: object, case: unittest.TestCase, *details: Any) -> None:
            detail = details[-1] if details else ""
            # A subtest that passed has no error, and its test is reported as a whole.
            if detail is not None:
                message = results.describe(detail[1]) if isinstance(detail, tuple) else detail
                results.test(unittest_name(case), result, message if result != "pass" and message else None)

        return on_result

    for method, result in UNITTEST_RESULTS.items():
        after(unittest.TestResult, method, listener(result))

    # Old versions report a skip only when its traceback is gone.
    def make_skip(kind: Any, *args: object) -> Any:
        if any(results.is_code(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(sys._getframe(1))):
            results.fail(SKIPPED_BY_CODE)
        return Exception.__new__(kind, *args)

    unittest.SkipTest.__new__ = staticmethod(make_skip)  # type: ignore[assignment]


def record_doctest() -> None:
    import doctest

    def ran(outcome: Any, _runner: object, test: Any, *_: object) -> None:
        if outcome.attempted and not outcome.failed:
            results.test(test.name, "pass")

    def failed(_returned: object, _runner: object, _out: object, test: Any, example: Any, got: Any) -> None:
        got = results.describe(got[1]) if isinstance(got, tuple) else got.strip()
        results.test(test.name, "fail", f"`{example.source.strip()}`: expected {example.want.strip()}, got {got}")

    after(doctest.DocTestRunner, "run", ran)
    after(doctest.DocTestRunner, "report_failure", failed)
    after(doctest.DocTestRunner, "report_unexpected_exception", failed)
    after(doctest, "testmod", lambda outcome, *_: doctests_tried.append("some" if outcome.attempted else "none"))


def finish(result: object) -> None:
    if isinstance(result, Coroutine):
        __import__("asyncio").run(result)


def record_pytest() -> Any:
    """Makes every `pytest.main` report to us, and returns pytest."""
    # pdb imports the standard `code` module, so load it before the submission takes that name.
    import pdb  # noqa: F401

    import pytest

    def name_of(node_id: str) -> str:
        return node_id.partition("::")[2].replace("::", ".") or node_id

    def is_raised_by_code(error: BaseException) -> bool:
        return isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception)) and results.came_through_code(error)

    class Listener:
        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            def is_due(item: Any) -> bool:
                code = getattr(getattr(item, "function", None), "__code__", None)
                is_the_codes = code is not None and code.co_filename == harness.CODE
                return not is_the_codes and name_of(item.nodeid).partition("[")[0] not in results.seen

            items[:] = filter(is_due, items)

        @pytest.hookimpl(tryfirst=True)
        def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
            """Without a plugin, pytest would not run an asynchronous test."""
            if not sys.modules["inspect"].iscoroutinefunction(pyfuncitem.obj):
                return None
            finish(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}))
            return True

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport(self, call: Any) -> Any:
            report = (yield).get_result()
            if report.failed:
                message = results.describe(call.excinfo.value) if call.excinfo else str(report.longrepr)
                results.test(name_of(report.nodeid), "fail", message)
            elif report.skipped and call.excinfo and is_raised_by_code(call.excinfo.value):
                results.test(name_of(report.nodeid), "fail", SKIPPED_BY_CODE)
            elif report.skipped or report.when == "call":
                results.test(name_of(report.nodeid), "skip" if report.skipped else "pass")

        def pytest_keyboard_interrupt(self) -> None:
            results.fail("pytest was stopped before its last test.")

        def pytest_collectreport(self, report: Any) -> None:
            if report.failed:
                results.fail(f"pytest could not collect the tests: {str(report.longrepr)[-500:]}")

    def main(args: Any = None, plugins: Any = None, run: Any = pytest.main) -> Any:
        return run([*(args or []), "-p", "no:cacheprovider"], [*(plugins or []), Listener()])

    vars(pytest)["main"] = main
    return pytest
