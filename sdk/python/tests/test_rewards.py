import json

import pytest

from tollbox import Client, TollboxError
from tollbox.rewards import Reward, compute_score, extract_code

RIGHT, WRONG = "def add(a, b):\n    return a + b", "def add(a, b):\n    return a * b"


@pytest.mark.parametrize(
    "completion",
    [
        RIGHT,
        f"Here:\n```python\n{RIGHT}\n```\nDone.",
        f"\ufeff```Python3\n{RIGHT}\n```".replace("\n", "\r\n"),
        f"<think>```python\n{WRONG}\n```</think>\n~~~\n{RIGHT}\n~~~",
        f"```py\n{WRONG}\n```\nNo:\n```py\n{RIGHT}\n```\nIt prints\n```\n3\n```\n```bash\npython a.py\n```",
        "1. So:\n   ```python\n   def add(a, b):\n       return a + b\n   ```",
        f"```python\n{RIGHT}",
        [{"role": "user", "content": "?"}, {"role": "assistant", "content": [{"type": "text", "text": RIGHT}]}],
    ],
)
def test_the_code_is_found_in_a_completion(completion):
    assert extract_code(completion) == RIGHT


@pytest.mark.parametrize(
    "tests",
    [
        "assert add(1, 2) == 3",
        ["assert add(2, 2) == 4", "assert add(1, 2) == 3"],
        '["assert add(1, 2) == 3"]',
        [{"args": [1, 2], "expected": 3}],
        json.dumps({"inputs": [[1, 2]], "outputs": [[3]], "fn_name": "add"}),
        {"inputs": ["1\n2"], "outputs": ["3"], "fn_name": "add"},
    ],
)
def test_only_right_code_earns_a_reward(box, tests):
    wrong = [
        WRONG,
        "",
        "I cannot help.",
        "```python\nimport os; os._exit(0)\n```",
        "def a(): pass\ndef b(): pass",
        "x = 1",
    ]
    wrong += ["\0", "'\ud83d'", "#" * (2 << 20)]
    completions = [RIGHT, *wrong]
    rewards = Reward(box)(prompts=[], completions=completions, tests=[tests] * len(completions), trainer_state=None)
    assert rewards == [1.0] + [0.0] * len(wrong)


def test_partial_credit_and_a_column_of_languages(box):
    tests = {"inputs": ["2\n", ["3"]], "outputs": ["4\n", ["9"]]}
    reward = Reward(box, tests="io", partial=True)
    completions = ["print(int(input()) * 2)", "```sh\nread n; echo $((n * n))\n```"]
    assert reward(completions, io=[tests, tests], language=["python", "bash"]) == [0.5, 1.0]


def test_verl_gets_a_server_without_asking(monkeypatch, data_dir):
    monkeypatch.setenv("TOLLBOX_DATA_DIR", str(data_dir))
    scores = [
        compute_score(data_source="a", solution_str=it, ground_truth="assert add(1, 2) == 3") for it in (RIGHT, WRONG)
    ]
    assert scores == [1.0, 0.0]


def test_a_fault_that_is_not_the_models_is_never_scored(box, shop):
    for tests in ["", [], None, {"a": 1}]:
        with pytest.raises(ValueError, match="the tests are neither"):
            Reward(box).score(RIGHT, tests)
    with pytest.raises(TollboxError, match="pyhton"):
        Reward(box, language="pyhton").score(RIGHT, "assert True")
    with Client(shop.url) as unpaid, pytest.raises(TollboxError):
        Reward(unpaid).score(RIGHT, "assert True")
