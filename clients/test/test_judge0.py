"""Judge0's official SDK. Every call names its client: without one, the SDK sends code to a hosted service."""

import judge0
import pytest
from judge0 import File, Filesystem, Status, Submission


@pytest.fixture(autouse=True)
def no_hosted_client(monkeypatch):
    monkeypatch.setattr(judge0, "_get_implicit_client", lambda flavor: pytest.fail("a call names no client"))


@pytest.fixture
def client(server):
    return judge0.Client(server.url)


def test_a_run_comes_back_with_every_field(client):
    code = "import sys; print(input(), sys.argv[1]); sys.exit('é')"
    result = judge0.run(
        client=client, source_code=code, language=judge0.PYTHON, stdin="in", command_line_arguments="arg"
    )
    assert (result.status, result.stdout, result.stderr) == (Status.RUNTIME_ERROR_NZEC, "in arg\n", "é\n")
    assert (result.source_code, result.exit_code, result.cpu_time_limit) == (code, 1, 5.0)
    assert result.created_at <= result.finished_at and result.memory > 0


def test_cases_go_in_batches(client):
    code = '#include <cstdio>\nint main() { int n; std::scanf("%d", &n); std::printf("%d\\n", n * n); }'
    cases = [(str(n), str(n * n)) for n in range(21)] + [("2", "5")]
    results = judge0.run(client=client, source_code=code, language=judge0.CPP, test_cases=cases)
    assert [result.status for result in results] == [Status.ACCEPTED] * 21 + [Status.WRONG_ANSWER]


def test_additional_files_and_multi_file_programs(client):
    data = Filesystem(content=[File(name="data/a.txt", content="text")])
    scripts = Filesystem(content=[File(name="compile", content="echo made > a"), File(name="run", content="cat a")])
    submissions = [
        Submission(source_code="print(open('data/a.txt').read())", language=judge0.PYTHON, additional_files=data),
        Submission(source_code="", language=judge0.MULTI_FILE, additional_files=scripts),
    ]
    assert [result.stdout for result in judge0.run(client=client, submissions=submissions)] == ["text\n", "made\n"]


def test_the_default_language_runs_on_the_extra_prefix(server):
    result = judge0.run(client=judge0.Client(f"{server.url}/extra"), source_code="print(42)")
    assert result.stdout == "42\n"


def test_it_reads_the_servers_description(client):
    assert client.get_language(71).name.startswith("Python (3.")
    assert [status["id"] for status in client.get_statuses()] == list(Status)
    assert client.config.max_submission_batch_size == 20


def test_a_key_is_its_auth_token(keyed):
    with pytest.raises(RuntimeError, match="Authentication failed"):
        judge0.Client(keyed.url, {"X-Auth-Token": "wrong"})
    client = judge0.Client(keyed.url, {"X-Auth-Token": keyed.new_key()})
    assert judge0.run(client=client, source_code="print(1)", language=judge0.PYTHON).stdout == "1\n"
