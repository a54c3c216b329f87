"""EvalPlus publishes inputs alone. A sample must give what the reference gives, apart from the exceptions here."""

import code
import copy
import json
import math
import sys
from typing import Any, Callable

# JSON has no tuples. For each MBPP task that takes them: which arguments, and at which depths of their lists.
EVERY = range(100)
TUPLES = [
    (EVERY, {0}, "2 116 132 143 222 261 273 394 399 421 424 429 470 560 579 596 616 630 726 740 744 809"),
    (EVERY, {1}, "63 64 70 94 120 237 272 299 400 409 417 438 473 614 780"),
    (EVERY, {0, 1}, "259 278 401 445"),
    (EVERY, set(EVERY), "580 615 791"),
    (range(1), {0}, "250 307 405 446 617 720 763 808"),
    (range(1), {1}, "75 413 444 722 753"),
    (range(1, 2), {0}, "106 750"),
]
OTHER_TYPES: "dict[str, Callable[..., list[Any]]]" = {
    "115": lambda items: [[set(item) if isinstance(item, list) and item else {} for item in items]],
    "124": lambda real, number: [float(real), complex(number)],
    "252": lambda number: [complex(number)],
}
UNORDERED = "2 7 111 140 232 249 579 769".split()
# A match, or any true answer, stands for True.
MATCHING = ["check_str", "text_match_three", "text_starta_endb"]
# Other readings of the task that EvalPlus accepts.
ALSO_RIGHT: "dict[str, Callable[..., bool]]" = {
    "164": lambda *_: True,
    "295": lambda actual, *_: actual == 0,
    "558": lambda actual, a, b: actual
    == sum(abs(int(x) - int(y)) for x, y in zip(*(str(n).zfill(len(str(max(a, b)))) for n in (a, b)))),
    "581": lambda actual, edge, height: actual == round(edge**2 + 2 * edge * math.hypot(edge / 2, height)),
}


def _with_tuples(value: Any, depths: "set[int]", depth: int = 0) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(item, depths, depth + 1) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    return (tuple if depth in depths else list)(_with_tuples(item, depths, depth + 1) for item in value)


def _typed(task: str, arguments: "list[Any]") -> "list[Any]":
    for places, depths, tasks in TUPLES:
        if task in tasks.split():
            return [_with_tuples(value, depths) if place in places else value for place, value in enumerate(arguments)]
    return OTHER_TYPES[task](*arguments) if task in OTHER_TYPES else arguments


def _is_close(actual: Any, expected: Any, tolerance: float) -> bool:
    if isinstance(expected, (list, tuple)):
        return len(actual) == len(expected) and all(_is_close(*pair, tolerance) for pair in zip(actual, expected))
    return bool(
        actual == expected
        or abs(actual - expected) <= tolerance + 1e-7 * abs(expected)
        or actual != actual
        and expected != expected
    )


def _is_right(problem: Any, task: str, arguments: "list[Any]", actual: Any, expected: Any) -> bool:
    if problem["name"] == "find_zero":
        value = sum(factor * actual**power for power, factor in enumerate(arguments[0]))
        return bool(actual == expected or abs(value) <= problem["atol"])
    if problem["name"] in MATCHING:
        return (actual if isinstance(actual, bool) else actual is not None) == (expected is not None)
    if task in UNORDERED:
        return set(actual) == set(expected)
    if actual == expected or task in ALSO_RIGHT and ALSO_RIGHT[task](actual, *arguments):
        return True
    items = expected if isinstance(expected, (list, tuple)) and expected else [expected]
    tolerance = problem["atol"] or 1e-6 * all(isinstance(item, float) for item in items)
    return bool(tolerance) and type(actual) is type(expected) and _is_close(actual, expected, tolerance)


def _judge() -> None:
    getattr(sys, "set_int_max_str_digits", int)(0)
    with open("problem.json", encoding="utf-8") as file:
        problem = json.load(file)
    reference: dict[str, Any] = {}
    exec(problem["prompt"] + problem["solution"], reference)
    function = getattr(code, problem["name"])
    task = problem["id"].lower().partition("mbpp/")[2]
    for kind, inputs in zip(("base", "plus"), problem["inputs"]):
        for given in inputs:
            arguments = _typed(task, given)
            expected = reference[problem["name"]](*copy.deepcopy(arguments))
            actual = function(*copy.deepcopy(arguments))
            if not _is_right(problem, task, arguments, actual, expected):
                difference = f"the {kind} input {arguments!r:.100} gave {actual!r:.100}, not {expected!r:.100}"
                raise AssertionError(difference)


_judge()
