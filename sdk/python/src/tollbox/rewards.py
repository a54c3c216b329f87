"""Rewards for reinforcement learning: 1 if a completion's code passes its tests, and else 0.

`code_reward` is for TRL, and `compute_score` for verl. Both use the server at TOLLBOX_SERVER, or else start their own.
A failure of the server is raised, and never scored.
"""

import json
import os
import re
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tollbox import Client, TollboxError
from tollbox.types import Limits

_FENCE = re.compile(r"^([ \t]*)(`{3,}|~{3,})[ \t]*([^\s`]*)[^`]*$")
_NOT_CODE = {"text", "txt", "plaintext", "output", "console", "json", "markdown", "md", "input"}
_SHELLS = {"bash", "sh", "shell"}
_NO_PROGRAM = "this is ) not } a program ("
# APPS wraps some functions' expected values in a list, and accepts either form.
_APPS_CHECKER = "def check(given, expected, actual): return expected in (actual, [actual])"


class Reward:
    """`tests` names the data set's column of tests. A column `language`, if there is one, comes before `language`.

    With `partial`, cases earn the share of them that pass. `limits` are those of each run.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        tests: str = "tests",
        language: str = "python",
        partial: bool = False,
        limits: Limits | None = None,
        workers: int = 32,
    ) -> None:
        # TRL logs a reward under its function's name.
        self.__name__ = "tollbox"
        self._client, self._column, self._language = client, tests, language
        self._partial, self._limits, self._workers = partial, limits, workers

    def __call__(self, completions: Sequence[Any], **columns: Any) -> list[float]:
        """As TRL calls it."""
        if self._column not in columns:
            raise KeyError(f"the data set has no column `{self._column}`; name yours with Reward(tests=...)")
        languages = columns.get("language", [None] * len(completions))
        with ThreadPoolExecutor(self._workers) as pool:
            return list(pool.map(self.score, completions, columns[self._column], languages))

    def score(self, completion: Any, tests: Any, language: str | None = None) -> float:
        """`completion` is text or a list of messages.

        `tests` is source code, a list of its lines, a list of cases, or the `inputs` and `outputs` of APPS and TACO;
        the last three may be JSON text.
        """
        language, fields = language or self._language, _read_tests(tests)
        code = extract_code(completion, language)
        if not code.strip():
            return 0.0
        job = {"language": language, "limits": self._limits, **fields}
        try:
            return self._judge({**job, "code": code})
        except TollboxError as error:
            if error.status not in (400, 413):
                raise
        # If other code is not refused, the fault was this code's: it lacks the function, say, or is too long.
        self._judge({**job, "code": _NO_PROGRAM})
        return 0.0

    def _judge(self, job: Any) -> float:
        client = self._client or _shared_client()
        if isinstance(job["tests"], str):
            return float(client.verify(**job).verdict == "pass")
        report = client.test(**job, detail="summary", stop_on_failure=not self._partial)
        if report.judge_error:
            raise TollboxError(report.judge_error, "judge_error")
        return report.passed / report.total if self._partial else float(report.verdict == "pass")


code_reward = Reward()


def compute_score(data_source: str, solution_str: str, ground_truth: Any, extra_info: Any = None, **_: Any) -> float:
    """As verl calls it. `ground_truth` holds the tests, and `extra_info` may name a `language`."""
    return code_reward.score(solution_str, ground_truth, (extra_info or {}).get("language"))


def extract_code(completion: Any, language: str = "python") -> str:
    """The last block of code after the model's reasoning, or all of that text if it has none."""
    if not isinstance(completion, str):
        content = completion[-1].get("content") or ""
        completion = content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
    text = completion.rpartition("</think>")[2].replace("\r\n", "\n").removeprefix("\ufeff")
    # Each block's opening fence and lines. A block that was cut off counts too.
    blocks: list[tuple[re.Match[str], list[str]]] = []
    opening = None
    for line in text.split("\n"):
        fence = _FENCE.match(line)
        if opening is None and fence:
            blocks.append((opening := fence, []))
        elif opening and fence and fence[2].startswith(opening[2]) and not fence[3]:
            opening = None
        elif opening:
            blocks[-1][1].append(line.removeprefix(opening[1]))
    unwanted = _NOT_CODE | (set() if language.lower() in _SHELLS else _SHELLS)
    blocks = [(fence, lines) for fence, lines in blocks if fence[3].lower() not in unwanted]
    # Beside a block that names its language, one that names none is most often its output.
    blocks = [block for block in blocks if block[0][3]] or blocks
    return "\n".join(blocks[-1][1]) if blocks else str(text)


def _read_tests(tests: Any) -> dict[str, Any]:
    if isinstance(tests, str):
        try:
            tests = json.loads(tests.removeprefix("\ufeff"))
        except ValueError:
            tests = [tests]
    if isinstance(tests, Mapping) and "inputs" in tests:
        return _read_apps(tests)
    if tests is None or isinstance(tests, Mapping) or not any(str(item).strip() for item in tests):
        raise ValueError("the tests are neither source code, nor cases, nor `inputs` and `outputs`")
    items = [tests] if isinstance(tests, str) else list(tests)
    return {"tests": "\n".join(items) if isinstance(items[0], str) else items}


def _read_apps(tests: Mapping[str, Any]) -> dict[str, Any]:
    pairs = list(zip(tests["inputs"], tests["outputs"], strict=True))
    if not tests.get("fn_name"):
        return {"tests": [{"stdin": _text(given), "expected": _text(expected)} for given, expected in pairs]}
    if all(isinstance(given, str) for given, _ in pairs):
        # As in LiveCodeBench: a line of JSON for each argument.
        cases = [
            {"args": [json.loads(line) for line in given.strip().split("\n")], "expected": json.loads(expected)}
            for given, expected in pairs
        ]
        return {"tests": cases, "function": tests["fn_name"]}
    cases = [{"args": given, "expected": expected} for given, expected in pairs]
    return {"tests": cases, "function": tests["fn_name"], "checker": {"language": "python", "code": _APPS_CHECKER}}


def _text(lines: Any) -> str:
    return lines if isinstance(lines, str) else "\n".join(map(str, lines))


_clients: dict[int, Client] = {}
_starting = threading.Lock()


def _shared_client() -> Client:
    """One for each process, since a fork must not share its parent's connections."""
    with _starting:
        if os.getpid() not in _clients:
            _clients[os.getpid()] = Client() if os.environ.get("TOLLBOX_SERVER") else Client.local()
        return _clients[os.getpid()]
