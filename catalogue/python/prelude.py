"""What LeetCode and LiveCodeBench give a solution unasked. It goes among the builtins, so the code's own names win."""

from __future__ import annotations

import builtins
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import values

# Their contents are there too, and a later module's win.
STAR_MODULES = "string re datetime copy random math operator typing itertools functools bisect heapq collections"
MODULES = f"{STAR_MODULES} io json sys"
ON_DEMAND = {
    "sortedcontainers": "SortedList SortedDict SortedSet",
    "statistics": "mean median",
    "fractions": "Fraction",
}
# Deep enough for a list of 100,000 nodes, and too shallow to overflow the stack of an old Python.
RECURSION_LIMIT = 250_000


def _as_module_and_function(module: ModuleType) -> ModuleType:
    """One judge means the module by `bisect`, and another the function."""
    kind = type("module", (ModuleType,), {"__call__": staticmethod(vars(module)[module.__name__])})
    both: ModuleType = kind(module.__name__)
    vars(both).update(vars(module))
    return both


def _names() -> dict[str, object]:
    names: dict[str, object] = {"ListNode": values.ListNode, "TreeNode": values.TreeNode}
    for module in map(import_module, STAR_MODULES.split()):
        public = getattr(module, "__all__", [name for name in vars(module) if not name.startswith("_")])
        names.update({name: vars(module)[name] for name in public if name in vars(module)})
    for name in MODULES.split():
        module = import_module(name)
        names[name] = _as_module_and_function(module) if name in ("bisect", "copy", "random") else module
    return {name: value for name, value in names.items() if not hasattr(builtins, name)}


NAMES = _names()


def supply(source: str) -> None:
    vars(builtins).update(NAMES)
    for module, names in ON_DEMAND.items():
        wanted = [name for name in names.split() if name in source and re.search(rf"\b{name}\b", source)]
        if wanted and find_spec(module):
            vars(builtins).update({name: getattr(import_module(module), name) for name in wanted})
    sys.setrecursionlimit(RECURSION_LIMIT)
