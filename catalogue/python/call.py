"""Function mode: calls one function with each case's arguments, and records its result or error."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from functools import partial
from os import write
from time import monotonic_ns
from typing import Any

import harness
import prelude
import process
import values


def find(module: Any, function: Any) -> Any:
    if function["class"] is None:
        return getattr(module, function["name"])
    owner = getattr(module, function["class"])
    is_bound = isinstance(vars(owner).get(function["name"]), (staticmethod, classmethod))
    return getattr(owner if is_bound else owner(), function["name"])


async def wait(result: Awaitable[object]) -> object:
    return await result


def decode(function: Any, given: list[Any], names: list[str] | None = None) -> list[Any]:
    types = {parameter["name"]: parameter["type"] for parameter in function["parameters"]}
    names = names or [*types, *[""] * len(given)]
    return [values.decode(value, types.get(name), sys.modules["code"]) for name, value in zip(names, given)]


def call_function(request: Any, target: Any, args: list[Any]) -> object:
    function, names, result_from = request["function"], request["names"], request["resultFrom"]
    # Arguments that are in their declared order are passed by position, as a positional-only parameter needs.
    placed = len(args) if names is None else getattr(getattr(target, "__code__", None), "co_posonlyargcount", 0)
    result = target(*args[:placed], **dict(zip((names or [])[placed:], args[placed:])))
    if isinstance(result, Awaitable):
        result = __import__("asyncio").run(wait(result))
    if result_from is None:
        return values.encode_result(result, function["returns"])
    parameter = [*function["parameters"][result_from:], {"name": "", "type": None}][0]
    return values.encode_result(args[names.index(parameter["name"]) if names else result_from], parameter["type"])


def call_methods(design: Any, owner: Any, names: list[str], arguments: list[list[Any]]) -> object:
    def letters(name: str) -> str:
        return name.lower().replace("_", "")

    known = {letters(method["name"]): method for method in design["methods"]}
    unknown: Any = {"parameters": [], "returns": None}
    instance = owner(*decode(known.get("init", unknown), arguments[0]))
    results: list[object] = [None]
    for name, given in zip(names[1:], arguments[1:]):
        method = known.get(letters(name), unknown)
        target = getattr(instance, name, None) or getattr(instance, method.get("name", name), None)
        if not callable(target):
            raise values.Unfit(f"{names[0]} has no method {name}.")
        results.append(values.encode_result(target(*decode(method, given)), method["returns"]))
    return results


def call(request: Any) -> dict[str, object]:
    function, module = request["function"], __import__("code")
    run: Callable[[], object]
    if "design" in function["marks"]:
        target = getattr(module, function["class"])
        run = partial(call_methods, function, target, *request["args"])
    else:
        target = find(module, function)
        run = partial(call_function, request, target, decode(function, request["args"], request["names"]))
    try:
        return {"returned": run()}
    except values.Unfit:
        raise
    except BaseException as error:
        is_python = hasattr(target, "__code__") or isinstance(target, type)
        # An error raised before the function was entered must not count as one that a case expects.
        if isinstance(error, TypeError) and is_python and not harness.frames(error):
            raise values.Unfit(f"The arguments do not fit: {error}") from None
        harness.show(error)
        return {
            "threw": {"types": [kind.__name__ for kind in type(error).__mro__], "message": harness.message_of(error)}
        }


def end_case(separator: bytes, began: int) -> None:
    process.flush()
    write(1, separator)
    write(2, separator)
    harness.record(took=(monotonic_ns() - began) // 1000)


def main() -> None:
    # Integers are exact at any size.
    getattr(sys, "set_int_max_str_digits", int)(0)
    request = harness.start()
    try:
        prelude.supply(harness.read(harness.CODE))
        for case in [{}, *request["more"]]:
            began = monotonic_ns()
            harness.record(**call({**request, **case}))
            if request["more"]:
                end_case(request["separator"].encode(), began)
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
