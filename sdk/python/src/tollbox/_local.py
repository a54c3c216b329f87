"""A server of the client's own."""

import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping
from importlib import metadata

from tollbox._errors import TollboxError

_STOP_TIMEOUT = 5


class LocalServer:
    """It ends when its standard input does, so even a parent that is killed leaves none behind."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        command = [_find_binary(), "embedded", "--log-level=warn"]
        for name, value in settings.items():
            flag = f"--{name.replace('_', '-')}"
            if value is not None and value is not False:
                command.append(flag if value is True else f"{flag}={value}")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # In a session of its own, so that Ctrl-C in a notebook interrupts only the cell.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, start_new_session=True
        )
        self.stop = weakref.finalize(self, _stop, self._process, os.getpid())
        self.url = self._process.stdout.readline().decode().strip() if self._process.stdout else ""
        if not self.url:
            self._process.wait()
            self.check()

    def check(self) -> None:
        """Raises with the server's own words if it has ended."""
        if self._process.poll() is not None:
            self._log.seek(0)
            cause = self._log.read()[-4000:].decode(errors="replace").strip()
            raise TollboxError(cause or "the local server has ended", "local_server")


def _find_binary() -> str:
    if sys.platform != "linux":
        message = "the sandbox needs Linux; run a server in WSL 2 or a virtual machine, and give Client its URL"
        raise TollboxError(message, "local_server")
    binary = os.environ.get("TOLLBOX_BIN") or _packaged_binary() or shutil.which("tollbox")
    if not binary:
        message = "this package has no server for this machine, and no tollbox is on PATH; or give Client a URL"
        raise TollboxError(message, "local_server")
    return binary


def _packaged_binary() -> str | None:
    """The wheel's own, also in an environment that is not activated."""
    try:
        files = metadata.files("tollbox") or []
    except metadata.PackageNotFoundError:
        return None
    return next((str(file.locate()) for file in files if file.parts[-2:] == ("bin", "tollbox")), None)


def _stop(process: "subprocess.Popen[bytes]", parent: int) -> None:
    if os.getpid() != parent:
        return
    # A fork of ours may hold its input open. A first signal lets its jobs finish, and a second ends them.
    for stop in (process.terminate, process.terminate, process.kill):
        stop()
        try:
            process.communicate(timeout=_STOP_TIMEOUT)
            return
        except subprocess.TimeoutExpired:
            continue
