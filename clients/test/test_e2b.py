"""E2B's Python SDKs and smolagents, always given a local server: their default is a hosted one."""

import asyncio
import json
import os
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from e2b import (
    AuthenticationException,
    CommandExitException,
    FilesystemEventType,
    NotFoundException,
    PtySize,
    SandboxException,
    SandboxQuery,
    TimeoutException,
)
from e2b_code_interpreter import AsyncSandbox, Sandbox
from smolagents import ChatMessage, CodeAgent, Model, tool

# A free server takes any key.
MADE_UP_KEY = "e2b_" + "0" * 40


@pytest.fixture
def point_at(monkeypatch):
    def point_at(server, key):
        for name, value in {"API_URL": server.url, "SANDBOX_URL": server.url, "DOMAIN": "localhost"}.items():
            monkeypatch.setenv(f"E2B_{name}", value)
        monkeypatch.setenv("E2B_API_KEY", key)

    return point_at


@pytest.fixture
def free(server, point_at):
    point_at(server, MADE_UP_KEY)


@pytest.fixture
def with_data(server, free):
    """For a test that needs IPython or a library. In CI it is never skipped."""
    with urlopen(f"{server.url}/api/environments") as response:
        names = [environment["name"] for environment in json.load(response)["data"]["environments"]]
    if "data" not in names and not os.environ.get("CI"):
        pytest.skip("needs the environment `data`")


@pytest.fixture
def sandbox(free):
    with Sandbox.create(envs={"GREETING": "hello"}) as sandbox:
        yield sandbox


def test_commands_and_terminals(sandbox):
    result = sandbox.commands.run("echo $GREETING $NAME; pwd; echo oops >&2", envs={"NAME": "you"})
    assert (result.stdout, result.stderr) == ("hello you\n/home/user\n", "oops\n")
    with pytest.raises(CommandExitException) as failure:
        sandbox.commands.run("exit 3")
    assert failure.value.exit_code == 3
    # pydantic-ai starts every command so. As a process group's leader, `setsid` would fork and exit at once.
    assert sandbox.commands.run("setsid sh -c 'sleep 0.1; echo waited'").stdout == "waited\n"

    cat, sleeper = (sandbox.commands.run(command, background=True, stdin=True) for command in ["cat", "sleep 60"])
    assert {process.pid for process in sandbox.commands.list()} == {cat.pid, sleeper.pid}
    sandbox.commands.send_stdin(cat.pid, "é\n")
    sandbox.commands.close_stdin(cat.pid)
    assert cat.wait().stdout == "é\n"
    assert (sleeper.kill(), sandbox.commands.kill(cat.pid)) == (True, False)

    terminal, screen = sandbox.pty.create(PtySize(rows=24, cols=80)), bytearray()
    sandbox.pty.resize(terminal.pid, PtySize(rows=30, cols=100))
    sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    terminal.wait(on_pty=screen.extend)
    assert b"30 100" in screen


def test_files_and_watchers(sandbox):
    files, content = sandbox.files, os.urandom(1 << 20)
    files.make_dir("in")
    watcher = files.watch_dir("in")
    files.write_files([{"path": "in/a b.bin", "data": content}, {"path": "deep/é.txt", "data": "text"}])
    assert ("a b.bin", FilesystemEventType.CREATE) in [(event.name, event.type) for event in watcher.get_new_events()]
    assert files.read("in/a b.bin", format="bytes") == content
    files.rename("deep/é.txt", "in/moved")
    assert [(entry.name, entry.size) for entry in files.list("in")] == [("a b.bin", len(content)), ("moved", 4)]
    with urlopen(sandbox.download_url("in/moved")) as response:
        assert response.read() == b"text"
    files.remove("in")
    with pytest.raises(NotFoundException):
        files.read("in/moved")


def test_cells_keep_their_variables_through_errors_and_timeouts(sandbox):
    execution = sandbox.run_code("x = 6; print('set'); 1 / 0")
    assert (execution.logs.stdout, execution.error.name) == (["set\n"], "ZeroDivisionError")
    with pytest.raises(TimeoutException):
        sandbox.run_code("import time; time.sleep(600)", timeout=0.3)
    assert sandbox.run_code("x * 7").text == "42"

    other = sandbox.create_code_context(cwd="/tmp")
    assert sandbox.run_code("import os; os.getcwd(), 'x' in globals()", context=other).text == "('/tmp', False)"
    sandbox.run_code("x=5", language="bash")
    assert sandbox.run_code("echo $((x + 1))", language="bash").logs.stdout == ["6\n"]


def test_tables_and_charts(with_data, sandbox):
    table = sandbox.run_code("import pandas; frame = pandas.DataFrame({'n': [1, 3]}, index=['a', 'b']); frame")
    assert table.results[0].data == {"n": [1, 3]} and "<table" in table.results[0].html
    plot = "import matplotlib.pyplot as plt; plt.bar(frame.index, frame.n); plt.title('Counts'); plt.show()"
    [figure] = sandbox.run_code(plot).results
    assert figure.png.startswith("iVBOR") and figure.chart.title == "Counts"
    assert [(bar.label, bar.value) for bar in figure.chart.elements] == [("a", 1), ("b", 3)]
    [large] = sandbox.run_code("plt.plot(range(20_000)); plt.show()").results
    assert large.png and large.chart is None


def test_a_pause_keeps_variables_and_a_snapshot_only_files(sandbox):
    sandbox.run_code("x = open('a', 'w').write('kept')")
    snapshot = sandbox.create_snapshot().snapshot_id
    sandbox.pause()
    assert (sandbox.get_info().state, sandbox.is_running()) == ("paused", False)
    assert Sandbox.connect(sandbox.sandbox_id).run_code("x").text == "4"
    with Sandbox.create(snapshot) as copy:
        assert (copy.files.read("a"), copy.run_code("x").error.name) == ("kept", "NameError")
    assert (copy.is_running(), copy.kill(), Sandbox.delete_snapshot(snapshot)) == (False, False, True)
    with pytest.raises(SandboxException, match="this server has base"):
        Sandbox.create(snapshot)


def test_the_async_sdk_streams_while_other_calls_go_on(free):
    async def main():
        async with await AsyncSandbox.create() as sandbox:
            events, lines = asyncio.Queue(), asyncio.Queue()
            watcher = await sandbox.files.watch_dir(".", on_event=events.put_nowait)
            code = "import os, time\nprint('early')\nwhile not os.path.exists('go'): time.sleep(0.02)\n6 * 7"
            cell = asyncio.create_task(sandbox.run_code(code, on_stdout=lines.put_nowait))
            assert (await lines.get()).line == "early\n"
            await sandbox.commands.run("touch go")
            assert ((await cell).text, (await events.get()).name) == ("42", "go")
            await watcher.stop()

    asyncio.run(asyncio.wait_for(main(), 120))


def test_a_key_pays_for_its_sandboxes_and_alone_reaches_them(keyed, point_at):
    key, stranger = keyed.new_key(), keyed.new_key()

    def balance():
        with urlopen(Request(f"{keyed.url}/api/credits", headers={"Authorization": f"Bearer {key}"})) as response:
            return json.load(response)["data"]["balance"]

    def listed(**options):
        return [found.sandbox_id for found in Sandbox.list(SandboxQuery(metadata={"a": "b c"}), **options).next_items()]

    point_at(keyed, key)
    with pytest.raises(AuthenticationException):
        Sandbox.create(api_key=MADE_UP_KEY)
    with Sandbox.create(timeout=120, metadata={"a": "b c"}) as sandbox:
        assert (sandbox.run_code("6 * 7").text, balance()) == ("42", "9.98")
        sandbox.set_timeout(600)
        assert balance() == "9.89"
        assert (listed(), listed(api_key=stranger)) == ([sandbox.sandbox_id], [])
        with pytest.raises(NotFoundException):
            Sandbox.connect(sandbox.sandbox_id, api_key=stranger)
        with pytest.raises(HTTPError, match="502"):
            urlopen(Request(f"{keyed.url}/health", headers={"E2b-Sandbox-Id": sandbox.sandbox_id}))
    assert balance() == "9.99"


class ScriptedModel(Model):
    def __init__(self, *cells):
        super().__init__()
        self.cells = iter(cells)

    def generate(self, messages, **options):
        return ChatMessage(role="assistant", content=f"<code>{next(self.cells)}</code>")


@tool
def double(number: int) -> int:
    """Doubles a number.

    Args:
        number: What to double.
    """
    return 2 * number


def test_a_smolagents_agent_recovers_from_an_error_and_answers(with_data):
    model = ScriptedModel("import numpy; total = int(numpy.sum(numbers)); total", "totl", "final_answer(double(total))")
    options = {"additional_authorized_imports": ["numpy"], "executor_type": "e2b", "verbosity_level": 0}
    with CodeAgent([double], model, **options) as agent:
        assert agent.run("Double the sum.", additional_args={"numbers": [1, 20]}) == 42
    _task, first, second, _last = agent.memory.steps
    assert first.observations.endswith("21") and "NameError" in str(second.error)
