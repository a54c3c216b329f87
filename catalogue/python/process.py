"""Starts and ends a job's interpreter: forks it from a template, flushes its output, and skips its shutdown."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import atexit
import gc
import os
import sys
from os import _exit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

HERE = os.path.dirname(__file__)
PRELOADED = "bisect collections copy datetime functools heapq itertools json math random re string typing".split()
# Lines go out at once, and so survive any kill, until there are so many that speed matters more.
EAGER_LINES = 200
# This file exists when the output is streamed, and then nothing may be buffered.
LIVE = "/tmp/.tollbox/live"
# This file exists when the output goes to an interactor, and then a program must flush for itself.
INTERACTIVE = "/tmp/.tollbox/interactive"
INIT_CHANNEL = 3
# How many calls are printed from each end of a stopped program's stack.
STACK_FRAMES = 100
# A fork that has waited this long for its job is on a server with time to spare.
IDLE_SECONDS = 0.025
# Objects that are never freed. Freeing one writes to all that it holds, and in a fork each write copies a page.
_kept: list[object] = []


def start(plain: bool) -> None:
    """Ensures that the program starts with its files in place, in a process that looks newly started.

    `plain` is false for a harness, which keeps the modules that it has patched and ends the process itself.
    """
    if os.environ.pop("TOLLBOX_PLOTS", None):
        __import__("plots").install()
    _hide_harness()
    _keep_output()
    libraries = os.environ.pop("TOLLBOX_PRELOAD", "").split()
    if not os.environ.pop("TOLLBOX_TEMPLATE", None):
        return _set_buffering()
    if not plain:
        return _become_template(plain, libraries)

    # The interpreter's last step before it opens a program is to ask whether that is an archive. Forking only then
    # spares each job the rest of the start-up, and the pages that it would copy.
    def fork_before_opening(path: str) -> None:
        if path not in (sys.argv[0], os.path.abspath(sys.argv[0])):
            raise ImportError
        sys.path_hooks.remove(hook)
        _become_template(plain, libraries)

    hook: Any = fork_before_opening
    _kept.append(hook)
    sys.path_hooks.insert(0, hook)


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__):
        if stream is not None and not getattr(stream, "closed", False):
            stream.flush()


def flush_and_exit(status: int) -> None:
    try:
        flush()
    finally:
        _exit(status)


def _hide_harness() -> None:
    if os.environ.get("PYTHONPATH") == HERE:
        del os.environ["PYTHONPATH"]
    sys.path.remove(HERE)
    # The home folder is empty, and looking in it would be each job's first work.
    vars(sys.modules["site"])["ENABLE_USER_SITE"] = False
    for name in os.listdir(HERE):
        if name.endswith(".py") and name != "sitecustomize.py":
            sys.modules.pop(name[: -len(".py")], None)


def _keep_output() -> None:
    stdout = sys.stdout
    buffer, write_out, lines = stdout.buffer, stdout.buffer.flush, iter(range(EAGER_LINES, -1, -1))

    def counting_flush() -> None:
        write_out()
        if not next(lines, 0) and vars(buffer).pop("flush", None) and stdout.buffer is buffer:
            stdout.reconfigure(line_buffering=False)  # type: ignore[union-attr]

    stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    vars(buffer)["flush"] = counting_flush
    # The sandbox sends SIGXCPU shortly before SIGKILL.
    _signal.signal(_signal.SIGXCPU, _stop)


def _stop(_signal_number: int, frame: FrameType | None) -> None:
    """Prints where the program was. The server moves that into its message."""
    try:
        flush()
    finally:
        try:
            frames = []
            while frame:
                frames.append(frame)
                frame = frame.f_back
            del frames[STACK_FRAMES:-STACK_FRAMES]
            lines = [f"  at {it.f_code.co_name} ({it.f_code.co_filename}:{it.f_lineno})\n" for it in frames]
            os.write(2, os.fsencode("".join(["\nStopped at a limit:\n", *lines])))
        finally:
            _exit(1)


def _set_buffering() -> None:
    if os.access(INTERACTIVE, os.F_OK):
        sys.stdout.reconfigure(line_buffering=False)  # type: ignore[union-attr]
    if not os.access(LIVE, os.F_OK):
        return
    buffer = sys.stdout.buffer
    write, write_out = buffer.write, type(buffer).flush

    def write_through(data: bytes) -> int:
        count = write(data)
        write_out(buffer)
        return count

    vars(buffer)["write"] = write_through
    sys.stdout.reconfigure(write_through=True)  # type: ignore[union-attr]


def _become_template(plain: bool, libraries: list[str]) -> None:
    del os.environ["LD_PRELOAD"]
    loaded: set[str] = set()
    frames: list[FrameType] = []
    if plain:
        # Registered first, so it runs last.
        atexit.register(_skip_shutdown, frames, _opcodes_of_returning(), loaded)
    at_start = set(sys.modules)
    from select import select

    for name in PRELOADED + libraries:
        try:
            __import__(name)
        except Exception:
            pass  # The program's own import will say so.
    loaded.update(sys.modules)
    preloaded = [name for name in loaded - at_start if name.partition(".")[0] not in at_start]
    tops = {name.partition(".")[0] for name in preloaded}
    # The garbage collector would otherwise write to every object, and each fork would copy every page.
    _kept.extend((at_start, loaded, preloaded, tops))
    gc.collect()
    gc.freeze()
    _rehearse(tops)
    gc.freeze()

    os.putenv("TOLLBOX_FORK_JOBS", "1")
    if os.fork():
        _exit(1)

    # `random` reseeds itself after a fork, and numpy does not.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    # In a fork, the first use of anything copies pages. Do that now, if no caller is waiting.
    if not select([INIT_CHANNEL], [], [], IDLE_SECONDS)[0]:
        _rehearse(tops)
    if plain:
        _catch_main_frame(frames)
    with open(INIT_CHANNEL, "rb", buffering=0) as channel:
        sys.argv += map(os.fsdecode, channel.read().split(b"\0")[:-1])
    _set_buffering()
    # A job's own random.py must win, as it would if nothing had been loaded.
    shadowed = tops.intersection(name.partition(".")[0] for name in os.listdir())
    for name in preloaded if shadowed else ():
        if plain or name.partition(".")[0] in shadowed:
            del sys.modules[name]


def _rehearse(tops: set[str]) -> None:
    exec(compile("def f(x): return [x]\nprint(*f(''), end='')", "", "exec"), {})
    tops.intersection(name.partition(".")[0] for name in os.listdir("/dev"))
    _has_finalisers()


def _catch_main_frame(frames: list[FrameType]) -> None:
    def trace(frame: FrameType, _event: str, _argument: object) -> None:
        if frame.f_globals.get("__name__") == "__main__":
            sys.settrace(None)
            frames.append(frame)

    sys.settrace(trace)


def _opcodes_of_returning() -> set[int]:
    return {compile(source, "", "exec").co_code[-2] for source in ("", "a = b if c else d")}


def _has_finalisers() -> bool:
    return any(hasattr(kind, "__del__") for kind in set(map(type, gc.get_objects())))


def _skip_shutdown(frames: list[FrameType], returns: set[int], loaded: set[str]) -> None:
    """Ends the process at once if the interpreter's shutdown, which outlasts most jobs, would show nothing."""
    # Files, generators and the job's own classes have finalisers. The collector must see `__main__` to run them.
    if _has_finalisers():
        frames.clear()
        return gc.unfreeze()
    # The status is known to be 0 only if the program's last instruction was its return, and not a raise or an exit.
    if not frames or frames[0].f_code.co_code[frames[0].f_lasti] not in returns:
        return
    # A C library may have buffers or exit handlers of its own.
    imported = sys.modules.keys() - loaded if len(sys.modules) != len(loaded) else ()
    if any(str(getattr(sys.modules[name], "__file__", "")).endswith(".so") for name in imported):
        return
    try:
        flush()
    except Exception:
        return
    _exit(0)
