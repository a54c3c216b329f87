"""What happens around each Python cell, with or without IPython."""

from __future__ import annotations

import os
import sys
import traceback
from typing import NoReturn, Protocol

import output
import search_path
from channel import Channel

MAX_TRACEBACK_CHARACTERS = 32_000
REHEARSED_CELLS = ("x = [1, 'a']\nprint(end='')\nx", "import os", "1 + 1")


class Executor(Protocol):
    # Where the frames that tracebacks leave out come from.
    hidden_folders: tuple[str, ...]

    def run(self, code: str) -> BaseException | None:
        """Sends the cell's results. Returns or raises its error."""

    def wait_for_request(self) -> None:
        """Does any background work until the channel is readable."""

    def reset(self) -> None:
        """Forgets every cell."""


def serve(channel: Channel, executor: Executor) -> NoReturn:
    try:
        while True:
            executor.wait_for_request()
            _run_cell(channel, executor, *channel.receive())
    except (EOFError, ConnectionError):
        output.flush()
        # The interpreter's shutdown would wait for the cells' threads.
        os._exit(0)


def rehearse(channel: Channel, executor: Executor) -> None:
    for code in REHEARSED_CELLS:
        _run_cell(channel, executor, {}, code)
    executor.reset()


def name_cell(number: int) -> str:
    return f"<cell {number}>"


def format_traceback(error: BaseException, hidden_folders: tuple[str, ...]) -> str:
    report = traceback.TracebackException.from_exception(error)
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(hidden_folders)]
        pending += filter(None, [part.__cause__, part.__context__, *(getattr(part, "exceptions", None) or ())])
    text = "".join(report.format()).rstrip("\n")
    if len(text) <= MAX_TRACEBACK_CHARACTERS:
        return text
    half = MAX_TRACEBACK_CHARACTERS // 2
    return f"{text[:half]}\n…\n{text[-half:]}"


def _run_cell(channel: Channel, executor: Executor, variables: dict[bytes, bytes], code: str) -> None:
    previous = {name: os.environb.get(name) for name in variables}
    os.environb.update(variables)
    search_path.forget_working_directory()
    channel.begin_cell()
    try:
        try:
            channel.is_interruptible = True
            error = executor.run(code)
        finally:
            channel.is_interruptible = False
    except BaseException as raised:
        error = raised
    if channel.is_in_child:
        _exit_child(error, executor)
    # The cell may have put its own handler in place of ours.
    channel.catch_interrupts()
    for name, value in previous.items():
        if value is None:
            os.environb.pop(name, None)
        else:
            os.environb[name] = value
    if error is not None:
        _send_error(channel, error, executor)
    channel.end_cell(0 if error is None else 1)


def _send_error(channel: Channel, error: BaseException, executor: Executor) -> None:
    name = type(error).__name__
    # Both steps call the exception's own methods, which may raise anything.
    try:
        value = str(error)
    except BaseException:
        value = "<exception str() failed>"
    try:
        text = format_traceback(error, executor.hidden_folders)
    except BaseException:
        text = name
    channel.send_error(name, value, text)


def _exit_child(error: BaseException | None, executor: Executor) -> NoReturn:
    """Ends a fork that has reached the end of its cell, as it would end with its script."""
    status = 0 if error is None else 1
    try:
        if isinstance(error, SystemExit) and isinstance(error.code, (int, type(None))):
            status = (error.code or 0) & 0xFF
        elif error is not None:
            print(format_traceback(error, executor.hidden_folders), file=sys.stderr)
        output.flush()
    finally:
        os._exit(status)
