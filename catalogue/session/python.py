"""A session's Python kernel: runs the server's cells one after another, and keeps their variables."""

from __future__ import annotations

import gc
import os
import sys
import time
from importlib.util import find_spec
from select import select
from typing import Callable

import cells
import libraries
import output
import search_path
from channel import Channel

INIT_CHANNEL = 3
# A fork that has waited this long for its session is on a server with time to spare.
IDLE_SECONDS = 0.025
# The interpreter rewrites code that has run a few times, which in a fork would copy its pages.
TEMPLATE_REHEARSALS = 8


def main() -> None:
    channel = Channel()
    is_template = os.environ.pop("TOLLBOX_TEMPLATE", None)
    output.write_by_line()
    sys.argv = [""]
    executor = _load_executor(channel)
    search_path.hide_kernel()
    search_path.add_user_packages()
    if is_template:
        _become_template(lambda: cells.rehearse(channel, executor))
    channel.open()
    if is_template:
        _wait_for_session()
    cells.serve(channel, executor)


def _load_executor(channel: Channel) -> cells.Executor:
    has_ipython = find_spec("IPython") is not None
    libraries.adapt(has_display=has_ipython)
    if has_ipython:
        from notebook import NotebookExecutor

        return NotebookExecutor(channel)
    from plain import PlainExecutor

    return PlainExecutor(channel)


def _become_template(rehearse: Callable[[], None]) -> None:
    """Returns only in a fork, sealed in a sandbox."""
    os.environ.pop("LD_PRELOAD", None)
    for _ in range(TEMPLATE_REHEARSALS):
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


def _wait_for_session() -> None:
    """Takes on the session's working directory and environment variables."""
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
