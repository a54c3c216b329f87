"""A session's Python kernel: runs the server's cells one after another, and keeps their variables."""

from __future__ import annotations

import gc
import os
import sys
import time
from select import select
from typing import Callable

import cells
import search_path
from channel import Channel

INIT_CHANNEL = 3
# A fork that has waited this long for its session is on a server with time to spare.
IDLE_SECONDS = 0.025


def main() -> None:
    channel = Channel()
    is_template = os.environ.pop("TOLLBOX_TEMPLATE", None)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(  # type: ignore[union-attr]
            encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False
        )
    sys.argv = [""]
    executor = _load_executor(channel)
    search_path.hide_kernel()
    if is_template:
        _become_template(lambda: cells.rehearse(channel, executor))
    search_path.add_user_packages()
    channel.open()
    cells.serve(channel, executor)


def _load_executor(channel: Channel) -> cells.Executor:
    try:
        from notebook import NotebookExecutor
    except ImportError:
        from plain import PlainExecutor

        return PlainExecutor(channel)
    return NotebookExecutor(channel)


def _become_template(rehearse: Callable[[], None]) -> None:
    """Returns only in a fork, once that has been given to a session."""
    os.environ.pop("LD_PRELOAD", None)
    rehearse()
    # The garbage collector would otherwise write to every object, and each fork would copy every page.
    gc.collect()
    gc.freeze()
    os.putenv("TOLLBOX_FORK_JOBS", "1")
    if os.fork():
        os._exit(1)

    # In a fork, the first use of anything copies pages. Do that now, if no caller is waiting.
    if not select([INIT_CHANNEL], [], [], IDLE_SECONDS)[0]:
        rehearse()
    with open(INIT_CHANNEL, "rb", buffering=0) as init:
        fields = init.read().split(b"\0")[:-1]
    if not fields:
        os._exit(0)
    os.chdir(fields[0])
    for field in fields[1:]:
        name, _, value = field.partition(b"=")
        os.environb[name] = value
    time.tzset()


if __name__ == "__main__":
    main()
