"""Runs Python cells in IPython's shell, and sends what they display to the server."""

# IPython is not installed where types are checked.
# mypy: disable-error-code="import-not-found", allow-subclassing-any

from __future__ import annotations

import asyncio
import contextlib
import os
import selectors
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Coroutine
from select import select
from types import FrameType
from typing import Any

import IPython
from IPython.core.compilerop import CachingCompiler
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import media
import output
from cells import format_traceback, name_cell
from channel import Channel
from search_path import HERE

HIDDEN_FOLDERS = (HERE, os.path.dirname(IPython.__file__) + os.sep)
LOOP_FILES = (os.path.dirname(asyncio.__file__) + os.sep, selectors.__file__)
# `Out` keeps values alive, and a session's memory is limited.
CACHED_RESULTS = 100
SCALARS = (bool, int, float, str)


class NotebookExecutor:
    hidden_folders: tuple[str, ...] = HIDDEN_FOLDERS

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._loop: asyncio.AbstractEventLoop | None = None
        self._shell = _create_shell()
        self._shell.channel = channel
        self._shell.loop_runner = self._run_coroutine

    def run(self, code: str) -> BaseException | None:
        shell = self._shell
        shell.shown_error = None
        result = shell.run_cell(code, store_history=True)
        # `%run` and a failing `repr` show an error without failing the cell.
        errors: tuple[BaseException | None, ...] = (result.error_before_exec, result.error_in_exec, shell.shown_error)
        return next((error for error in errors if error is not None), None)

    def reset(self) -> None:
        self._shell.reset()

    def wait_for_request(self) -> None:
        """Lets the tasks and servers that cells have started go on."""
        loop, descriptor = self._loop, self._channel.descriptor
        if loop is None or loop.is_closed() or descriptor is None:
            return
        loop.add_reader(descriptor, loop.stop)
        while not select([descriptor], [], [], 0)[0]:
            # A task can raise `SystemExit` through the loop.
            with contextlib.suppress(BaseException):
                loop.run_forever()
        loop.remove_reader(descriptor)

    def _run_coroutine(self, cell: Coroutine[Any, Any, Any]) -> Any:
        # A loop holds descriptors, so a template cannot make it.
        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        loop = self._loop
        asyncio.set_event_loop(loop)
        task = loop.create_task(cell)
        interrupts = self._channel.interrupt_count

        def cancel_if_waiting(frame: FrameType | None) -> bool:
            """An exception in the loop's own code could lose a task's wake-up."""
            is_waiting = frame and frame.f_code.co_filename.startswith(LOOP_FILES) and not asyncio.current_task(loop)
            if is_waiting:
                loop.call_soon_threadsafe(task.cancel)
            return bool(is_waiting)

        self._channel.divert_interrupt = cancel_if_waiting
        try:
            result = loop.run_until_complete(task)
        finally:
            self._channel.divert_interrupt = None
            # Another task has raised through the loop. The cell must not resume when that next runs.
            if task.cancel():
                with contextlib.suppress(asyncio.CancelledError):
                    loop.run_until_complete(task)
                self._shell.shown_error = None
        error = result.error_in_exec
        if isinstance(error, asyncio.CancelledError) and self._channel.interrupt_count != interrupts:
            result.error_in_exec = KeyboardInterrupt().with_traceback(error.__traceback__)
        return result


class _Shell(InteractiveShell):
    channel: Channel
    shown_error: BaseException | None = None

    def init_user_ns(self) -> None:
        super().init_user_ns()
        for namespace in (self.user_ns, self.user_ns_hidden):
            namespace.update(exit=sys.exit, quit=sys.exit)

    def init_display_formatter(self) -> None:
        self.display_formatter = _Formatter(parent=self)
        self.configurables.append(self.display_formatter)

    def init_virtualenv(self) -> None:
        pass

    def enable_gui(self, gui: str | None = None) -> None:
        pass

    def system(self, cmd: str) -> None:
        """Runs `!cmd` on the kernel's own descriptors, and lets an interrupt end the cell."""
        command = self.var_expand(cmd, depth=1)
        output.flush()
        self.user_ns["_exit_code"] = subprocess.call(command, shell=True, executable=shutil.which("bash"))

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        """Runs `x = !cmd`. IPython would swallow an interrupt, and go on with the cell."""
        interrupts = self.channel.interrupt_count
        lines = super().getoutput(cmd, split, depth + 1)
        if self.channel.interrupt_count != interrupts:
            raise KeyboardInterrupt
        return lines

    def should_run_async(self, raw_cell: str, **options: Any) -> bool:
        # IPython compiles the cell to find out.
        return ("await" in raw_cell or "async" in raw_cell) and super().should_run_async(raw_cell, **options)

    def showtraceback(self, exc_tuple: Any = None, *_arguments: object, **_options: object) -> None:
        error = (exc_tuple or sys.exc_info())[1]
        if error is None:
            # `%tb` asks for an earlier cell's error.
            return _print_traceback(getattr(sys, "last_value", None))
        if isinstance(error, SystemExit):
            warnings.filterwarnings("ignore", "To exit: use")
        # A cell has one error, so all but its last are printed.
        if self.shown_error is not error and not isinstance(self.shown_error, KeyboardInterrupt):
            _print_traceback(self.shown_error)
        self.shown_error = sys.last_value = error
        sys.last_type, sys.last_traceback = type(error), error.__traceback__

    def showsyntaxerror(self, *_arguments: object, **_options: object) -> None:
        error = sys.exc_info()[1]
        # The frames are the parser's.
        self.showtraceback((type(error), error and error.with_traceback(None), None))

    showindentationerror = showsyntaxerror

    # IPython 9 keeps all output and a coloured copy of each traceback, for export as a notebook.
    def _tee(self, channel: str) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def _format_exception_for_storage(self, _error: BaseException) -> dict[str, Any]:
        return {}


class _Compiler(CachingCompiler):
    def get_code_name(self, _raw_code: str, _transformed_code: str, number: int) -> str:
        return name_cell(number)


class _Formatter(DisplayFormatter):
    def format(self, obj: object, include: Any = None, exclude: Any = None) -> tuple[Any, Any]:
        # Asking a dozen formatters about a number is a third of a short cell's time.
        if type(obj) in SCALARS and not include and not exclude:
            return {"text/plain": self.formatters["text/plain"](obj)}, {}
        data, metadata = super().format(obj, include, exclude)
        if data and not include and not exclude:
            data = {**media.describe_structure(obj), **data}
        return data, metadata


class _ResultHook(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, Any], md_dict: object = None) -> None:
        self.shell.channel.send_result(media.encode(format_dict), is_main=True)

    def log_output(self, _format_dict: object) -> None:
        pass

    def finish_displayhook(self) -> None:
        self._is_active = False

    def cull_cache(self) -> None:
        """Drops the oldest result, without IPython's warning."""
        results = self.shell.user_ns["_oh"]
        oldest = next(iter(results))
        del results[oldest]
        for namespace in (self.shell.user_ns, self.shell.user_ns_hidden):
            namespace.pop(f"_{oldest}", None)


class _Publisher(DisplayPublisher):
    def publish(self, data: dict[str, Any], *_arguments: object, **_options: object) -> None:
        self.shell.channel.send_result(media.encode(data), is_main=False)

    def clear_output(self, wait: bool = False) -> None:
        pass


def _create_shell() -> Any:
    config = Config()
    config.HistoryManager.enabled = False
    config.HistoryManager.hist_file = ":memory:"
    # IPython insists on making a profile.
    with tempfile.TemporaryDirectory() as folder:
        shell = _Shell.instance(
            config=config,
            ipython_dir=folder,
            colors="nocolor",
            cache_size=CACHED_RESULTS,
            compiler_class=_Compiler,
            displayhook_class=_ResultHook,
            display_pub_class=_Publisher,
        )
    # `%cd` and `%bookmark` would make the profile again.
    shell.db = {}
    # The session may have another TMPDIR than its template.
    tempfile.tempdir = None
    shell.set_hook("show_in_pager", _print_page)
    return shell


def _print_page(_shell: object, data: Any, *_arguments: object, **_options: object) -> None:
    print(data["text/plain"] if isinstance(data, dict) else data)


def _print_traceback(error: BaseException | None) -> None:
    if error is not None:
        print(format_traceback(error, HIDDEN_FOLDERS), file=sys.stderr)
