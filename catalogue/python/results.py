"""Tracks test results, and writes each to the record as it happens."""

from __future__ import annotations

import linecache
import os

import harness

TESTS = f"{harness.WORK}/test_code.py"
# Tests that have run or been skipped, as `name` or `Class.name`, so that none runs twice.
seen: set[str] = set()
reported: set[tuple[str, str]] = set()
failures: list[str] = []


def test(name: str, result: str, message: str | None = None) -> None:
    seen.add(name.partition("[")[0])
    if (name, result) not in reported:
        reported.add((name, result))
        failures.extend([name] if result == "fail" else [])
        harness.record(test={"name": name, "result": result, "message": message})


def fail(message: str) -> None:
    failures.append(message)
    harness.record(failure=message)


def describe(error: BaseException) -> str:
    """The error, and the line of the tests that it came through."""
    what = f"{type(error).__name__}: {harness.message_of(error)}".rstrip(": ")
    if isinstance(error, SystemExit) and came_through_code(error):
        what = f"the code under test ended the process with exit({error.code!r})"
    lines = [frame.tb_lineno for frame in harness.frames(error) if frame.tb_frame.f_code.co_filename == TESTS]
    return f"line {lines[-1]}, `{linecache.getline(TESTS, lines[-1]).strip()}`: {what}" if lines else what


def is_code(file: str) -> bool:
    is_tests = os.path.basename(file).startswith(("test_", "conftest."))
    return not is_tests and os.path.dirname(file).startswith(harness.WORK)


def came_through_code(error: BaseException) -> bool:
    return any(is_code(frame.tb_frame.f_code.co_filename) for frame in harness.frames(error))
