"""The Python kernel's socket to the server, and the interrupts that must not tear a reply.

A request is NUL-terminated fields: a count, that many `NAME=VALUE` fields, and the code. A reply is a line of JSON.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import fcntl
import json
import os
import threading
from types import FrameType
from typing import Any, Callable

import output

# The server drops a longer line.
MAX_LINE_BYTES = 8 * 1024 * 1024 - 1
# Above the numbers that programs choose for themselves.
FIRST_PRIVATE_DESCRIPTOR = 60
READ_BYTES = 16 * 1024

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class Channel:
    def __init__(self) -> None:
        # None in a rehearsal, and in a cell's forks.
        self.descriptor: int | None = None
        self.is_in_child = False
        self.is_interruptible = False
        self.interrupt_count = 0
        # Returns true if it has dealt with an interrupt, so that no exception is needed.
        self.divert_interrupt: Callable[[FrameType | None], bool] | None = None
        self._is_in_cell = False
        self._is_main_thread_writing = False
        self._has_deferred_interrupt = False
        self._received = bytearray()
        self._lock = threading.RLock()
        self._main_thread = threading.get_ident()
        self.catch_interrupts()

    def open(self) -> None:
        self.descriptor = fcntl.fcntl(0, fcntl.F_DUPFD_CLOEXEC, FIRST_PRIVATE_DESCRIPTOR)
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)
        os.register_at_fork(before=output.flush, after_in_child=self._close_in_child)

    def catch_interrupts(self) -> None:
        # The `signal` module's wrapper takes many times as long, to look for an enum.
        _signal.signal(_signal.SIGINT, self._on_interrupt)

    def receive(self) -> tuple[dict[bytes, bytes], str]:
        """Returns the next cell's environment variables and code, or raises `EOFError`."""
        variables = {}
        for _ in range(int(self._read_field())):
            name, _separator, value = self._read_field().partition(b"=")
            variables[name] = value
        return variables, self._read_field().decode(errors="replace")

    def begin_cell(self) -> None:
        self._is_in_cell = True
        self._has_deferred_interrupt = False

    def end_cell(self, status: int) -> None:
        with self._lock:
            self.send({"type": "end", "status": status})
            self._is_in_cell = False

    def send(self, reply: dict[str, Any]) -> None:
        self._write(_encode(reply))

    def send_result(self, data: dict[str, Any], is_main: bool) -> None:
        reply = {"type": "result", "main": is_main, "data": data}
        line = _encode(reply)
        while len(line) > MAX_LINE_BYTES:
            sizes = {kind: len(_encode(value)) for kind, value in data.items()}
            text_size = sizes.pop("text/plain", 0)
            if sizes:
                del data[max(sizes, key=sizes.__getitem__)]
            else:
                data["text/plain"] = _shorten(data["text/plain"], text_size)
            line = _encode(reply)
        self._write(line)

    def send_error(self, name: str, value: str, traceback: str) -> None:
        reply = {"type": "error", "name": name, "value": value, "traceback": traceback}
        line = _encode(reply)
        while len(line) > MAX_LINE_BYTES:
            reply["value"] = _shorten(reply["value"], len(line))
            line = _encode(reply)
        self._write(line)

    def _read_field(self) -> bytes:
        assert self.descriptor is not None
        searched = 0
        while (end := self._received.find(0, searched)) < 0:
            searched = len(self._received)
            chunk = os.read(self.descriptor, READ_BYTES)
            if not chunk:
                raise EOFError
            self._received += chunk
        field = bytes(self._received[:end])
        del self._received[: end + 1]
        return field

    def _write(self, line: bytes) -> None:
        output.flush()
        if self.descriptor is None:
            return
        is_main_thread = threading.get_ident() == self._main_thread
        with self._lock:
            # A thread may display something after its cell has ended.
            if not self._is_in_cell:
                return
            self._is_main_thread_writing = is_main_thread
            try:
                rest = memoryview(line)
                while rest:
                    rest = rest[os.write(self.descriptor, rest) :]
            finally:
                self._is_main_thread_writing = False
        if is_main_thread and self._has_deferred_interrupt:
            self._has_deferred_interrupt = False
            self._on_interrupt()

    def _on_interrupt(self, _number: int = 0, frame: FrameType | None = None) -> None:
        if self._is_main_thread_writing:
            self._has_deferred_interrupt = True
        elif self.is_interruptible:
            self.interrupt_count += 1
            if not (self.divert_interrupt and self.divert_interrupt(frame)):
                raise KeyboardInterrupt

    def _close_in_child(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)
        self.descriptor = None
        self.is_in_child = True


def _encode(value: object) -> bytes:
    # A lone surrogate becomes a question mark.
    return (_to_json(value) + "\n").encode(errors="replace")


def _shorten(text: str, encoded_bytes: int) -> str:
    return text[: int(len(text) * 0.95 * min(1, MAX_LINE_BYTES / encoded_bytes))] + "…"
