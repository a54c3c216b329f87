"""Function mode: calls one function with one case's arguments, and records its result or error."""

from __future__ import annotations

import builtins
import sys
import typing
from collections.abc import Awaitable
from typing import Any

import harness
import process
import values

# Solutions written for judges use these without importing them.
ASSUMED = {name: getattr(typing, name) for name in "Any Dict List Optional Set Tuple Union".split()}
ASSUMED.update(ListNode=values.ListNode, TreeNode=values.TreeNode)


def find(module: Any, function: Any) -> Any:
    if function["class"] is None:
        return getattr(module, function["name"])
    owner = getattr(module, function["class"])
    is_bound = isinstance(vars(owner).get(function["name"]), (staticmethod, classmethod))
    return getattr(owner if is_bound else owner(), function["name"])


async def wait(result: Awaitable[object]) -> object:
    return await result


def call(request: Any) -> dict[str, object]:
    function, names = request["function"], request["names"]
    parameters = function["parameters"]
    module = __import__("code")
    target = find(module, function)
    types = {parameter["name"]: parameter["type"] for parameter in parameters}
    given = names or [*types, *[""] * len(request["args"])]
    args = [values.decode(value, types.get(name), module) for name, value in zip(given, request["args"])]
    # Arguments that are in their declared order are passed by position, as a positional-only parameter needs.
    code = getattr(target, "__code__", None)
    placed = len(args) if names is None else getattr(code, "co_posonlyargcount", 0)
    try:
        result = target(*args[:placed], **dict(zip(given[placed:], args[placed:])))
        if isinstance(result, Awaitable):
            result = __import__("asyncio").run(wait(result))
        declared = function["returns"]
        if request["resultFrom"] is not None:
            name = [*types, ""][min(request["resultFrom"], len(types))]
            result, declared = args[given.index(name) if names else request["resultFrom"]], types.get(name)
        return {"returned": values.encode_result(result, declared)}
    except values.Unfit:
        raise
    except BaseException as error:
        # An error raised before the function was entered must not count as one that a case expects.
        if isinstance(error, TypeError) and code and not harness.frames(error):
            raise values.Unfit(f"The arguments do not fit: {error}") from None
        harness.show(error)
        return {
            "threw": {"types": [kind.__name__ for kind in type(error).__mro__], "message": harness.message_of(error)}
        }


def main() -> None:
    vars(builtins).update(ASSUMED)
    # Integers are exact at any size.
    getattr(sys, "set_int_max_str_digits", int)(0)
    request = harness.start()
    try:
        harness.record(**call(request))
    except values.Unfit as error:
        harness.record(unfit=str(error))
    except BaseException as error:
        harness.show(error)
        kind = "broken" if isinstance(error, SyntaxError) else "unfit"
        harness.record(
            **{kind: f"The code failed before the call: {type(error).__name__}: {harness.message_of(error)}"}
        )
    process.flush_and_exit(0)


main()
