"""Lets cells import what they have just written or installed, and nothing of the kernel's."""

from __future__ import annotations

import importlib
import os
import site
import sys

HERE = os.path.dirname(os.path.abspath(__file__)) + os.sep


def hide_kernel() -> None:
    sys.path[:] = ["", *(path for path in sys.path if path + os.sep != HERE)]
    for name, module in list(sys.modules.items()):
        if (getattr(module, "__file__", None) or "").startswith(HERE):
            del sys.modules[name]


def add_user_packages() -> None:
    """`site` leaves out pip's fallback folder if that does not exist at the start."""
    if not site.ENABLE_USER_SITE:
        return
    folder = site.getusersitepackages()
    if folder not in sys.path:
        shared = (index for index, path in enumerate(sys.path) if path.endswith(("site-packages", "dist-packages")))
        sys.path.insert(next(shared, len(sys.path)), folder)
    sys.meta_path.insert(0, _InstallWatcher(folder))


def forget_working_directory() -> None:
    """Python lists a folder again only if its time has changed, and cells can follow within one tick of that clock."""
    try:
        sys.path_importer_cache.pop(os.getcwd(), None)
    except OSError:
        pass  # A cell has removed it.


class _InstallWatcher:
    """Finds nothing itself, but refreshes the other finders before an import that follows an installation."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._modified = self._read_time()

    def find_spec(self, _name: str, path: object = None, _target: object = None) -> None:
        if path is None and (modified := self._read_time()) != self._modified:
            self._modified = modified
            importlib.invalidate_caches()
            # Editable installations are `.pth` files.
            site.addsitedir(self._folder)

    def _read_time(self) -> int | None:
        try:
            return os.stat(self._folder).st_mtime_ns
        except OSError:
            return None
