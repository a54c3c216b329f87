"""Adapts libraries to a session when a cell imports them, so that a session that does not pays nothing."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, Callable

INLINE_BACKEND = "module://matplotlib_inline.backend_inline"
CJK_FONT = "/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc"


def adapt(has_display: bool) -> None:
    changes: dict[str, Callable[[Any], None]] = {
        "multiprocessing.context": _prefer_fork,
        "matplotlib.font_manager": _add_fallback_font,
    }
    if has_display:
        changes["matplotlib"] = _choose_inline_backend
    for name in changes.keys() & sys.modules.keys():
        changes[name](sys.modules[name])
    sys.meta_path.insert(0, _Finder(changes))


class _Finder:
    def __init__(self, changes: dict[str, Callable[[Any], None]]) -> None:
        self._changes = changes

    def find_spec(self, name: str, path: Any = None, _target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._changes else None
        if spec and spec.loader:
            run = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                run(module)
                self._changes[name](module)

            vars(spec.loader)["exec_module"] = exec_module
        return spec


def _prefer_fork(context: Any) -> None:
    """Python 3.14's default starts workers afresh, and they cannot import a function from a cell."""
    # `set_start_method` would refuse a cell's own call afterwards.
    context._default_context._default_context = context.ForkContext()


def _choose_inline_backend(matplotlib: Any) -> None:
    """Subprocesses would inherit MPLBACKEND, and have no shell to show figures in."""
    if not os.environ.get("MPLBACKEND") and hasattr(matplotlib, "rcParams"):
        matplotlib.rcParams["backend"] = INLINE_BACKEND


def _add_fallback_font(fonts: Any) -> None:
    """A setting would not do: styles and cells replace the list of families."""
    find = getattr(fonts.FontManager, "_find_fonts_by_props", None)
    if find and os.path.exists(CJK_FONT):
        fonts.FontManager._find_fonts_by_props = lambda *arguments, **options: [*find(*arguments, **options), CJK_FONT]
