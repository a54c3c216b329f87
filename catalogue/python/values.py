"""Converts JSON to arguments, and results to JSON."""

from __future__ import annotations

import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Set
from enum import Enum
from numbers import Integral, Number
from typing import Any

DEEPEST = 120
WRAPPER = re.compile(r"""^['"]|['"]$|\btyping\.|\s""")
OPTIONAL = re.compile(r"^Optional\[(.*)\]$|^(.*)\|None$|^None\|(.*)$")
NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


class Unfit(Exception):
    pass


class ListNode:
    def __init__(self, val: Any = 0, next: ListNode | None = None) -> None:
        self.val, self.next = val, next


class TreeNode:
    def __init__(self, val: Any = 0, left: TreeNode | None = None, right: TreeNode | None = None) -> None:
        self.val, self.left, self.right = val, left, right


def split(declared: str | None) -> tuple[str, list[str]]:
    """`Optional[Dict[int, str]]` is `dict` of `int` and `str`."""
    name, _, inner = OPTIONAL.sub(r"\1\2\3", WRAPPER.sub("", declared or "")).strip("'\"").partition("[")
    parts, depth = [""], 0
    for character in inner[:-1]:
        depth += (character == "[") - (character == "]")
        parts[-1:] = [parts[-1], ""] if character == "," and not depth else [parts[-1] + character]
    return name.lower(), parts


def decode(value: Any, declared: str | None, module: object) -> Any:
    """Builds the values that JSON cannot express, where the declared type calls for one."""
    if not declared or value is None:
        return value
    name, parts = split(declared)
    if isinstance(value, dict) and name in ("dict", "mapping"):
        key = int if parts[0] == "int" else str
        return {key(name): decode(item, parts[-1], module) for name, item in value.items()}
    if not isinstance(value, list):
        return float(value) if name == "float" and value in NOT_FINITE.values() else value
    if name == "listnode":
        return linked_list(value, getattr(module, "ListNode", ListNode))
    if name == "treenode":
        return tree(value, getattr(module, "TreeNode", TreeNode))
    if name == "tuple" and len(parts) == len(value) and "..." not in parts:
        return tuple(decode(item, part, module) for item, part in zip(value, parts))
    if parts[0] not in ("", "int", "str", "bool"):
        value = [decode(item, parts[0], module) for item in value]
    kinds: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "deque": deque}
    return kinds[name](value) if name in kinds else value


def linked_list(items: list[Any], node: Any) -> Any:
    head = None
    for item in reversed(items):
        head, rest = node(item), head
        head.next = rest
    return head


def tree(items: list[Any], node: Any) -> Any:
    nodes = [None if item is None else node(item) for item in items]
    children = iter(nodes[1:])
    for parent in nodes:
        if parent is not None:
            parent.left, parent.right = next(children, None), next(children, None)
    return nodes[0] if nodes else None


def encode_result(value: object, declared: str | None) -> object:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000))
    return [] if value is None and split(declared)[0] in ("listnode", "treenode") else encode(value, 0)


def encode(value: Any, depth: int) -> object:
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, float):
        return NOT_FINITE.get(float.__repr__(value), value)
    if depth > DEEPEST:
        raise Unfit(f"The result nests more than {DEEPEST} deep, or holds itself.")
    depth += 1
    if isinstance(value, (list, tuple, deque, range, bytes, Iterator)) or type(value).__name__.startswith("dict_"):
        return [encode(item, depth) for item in value]
    if isinstance(value, Mapping):
        return {as_key(key): encode(item, depth) for key, item in value.items()}
    if isinstance(value, Set):
        return {"\0set": [encode(item, depth) for item in value]}
    return encode(simplify(value), depth)


def simplify(value: Any) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Number) and not isinstance(value, complex):
        return int(value) if isinstance(value, Integral) else exact(value)
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "val") and hasattr(value, "left"):
        return level_order(value, ("left", "right"))
    if hasattr(value, "val") and hasattr(value, "next"):
        return level_order(value, ("next",))
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    raise Unfit(f"The result holds a {type(value).__name__}, which has no form in JSON.")


def exact(number: Any) -> object:
    """A Decimal or a Fraction, to 30 places if it is so large that a float would hide its fraction."""
    if not 1e6 < abs(float(number)) < 1e300:
        return float(number)
    numerator, denominator = number.as_integer_ratio()
    whole, places = divmod(abs(numerator) * 10**30 // denominator, 10**30)
    return f"\0number{'-' * (numerator < 0)}{whole}.{f'{places:030}'.rstrip('0') or 0}"


def level_order(root: Any, links: tuple[str, ...]) -> list[Any]:
    nodes, seen = [root], set()
    for node in nodes:
        if node is not None:
            # Trees may share subtrees, so a node seen twice proves a cycle only in a list.
            if (id(node) in seen and len(links) == 1) or len(nodes) > 4_000_000:
                raise Unfit("The result's nodes form a cycle.")
            seen.add(id(node))
            nodes.extend(getattr(node, link) for link in links)
    while nodes[-1] is None:
        nodes.pop()
    return [None if node is None else node.val for node in nodes]


def as_key(key: object) -> str:
    if isinstance(key, str):
        return key
    return {"True": "true", "False": "false", "None": "null"}.get(str(key), str(key))
