"""Keeps what Python cells print, and what their C libraries print, from waiting in a buffer."""

from __future__ import annotations

import sys
from typing import Callable

# `_IOLBF` in C.
LINE_BUFFERED = 1

_flush_c_stdout: Callable[[], object] | None = None


def write_by_line() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(  # type: ignore[union-attr]
            encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False
        )
    global _flush_c_stdout
    _flush_c_stdout = _write_c_stdout_by_line()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:
            stream.flush()  # type: ignore[union-attr]
        except Exception:
            pass  # A cell may have closed or replaced it.
    if _flush_c_stdout:
        _flush_c_stdout()


def _write_c_stdout_by_line() -> Callable[[], object] | None:
    try:
        import ctypes

        libc = ctypes.CDLL(None)
        stdout = ctypes.c_void_p.in_dll(libc, "stdout")
    except (ImportError, OSError, ValueError):
        return None
    libc.setvbuf(stdout, None, LINE_BUFFERED, ctypes.c_size_t(0))
    return lambda: libc.fflush(stdout)
