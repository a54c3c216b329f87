import asyncio
import io
import os
import pickle
import subprocess
import sys
import tarfile
import time

import httpx
import pytest

from tollbox import AsyncClient, Client, TollboxError

ADD = {"language": "python", "code": "def add(a, b): return a + b"}


def test_each_kind_of_job(box):
    assert box.execute(language="Python3", code="print(input())", stdin="é\n").stdout == "é\n"
    assert box.verify(**ADD, tests="assert add(1, 2) == 3").verdict == "pass"
    assert box.verify(**ADD, tests="assert add(1, 2) == 4").verdict == "fail"
    assert box.check(language="python", code="def").status == "compile_error"
    files = {"main.py": "print(open('a_b.bin', 'rb').read())", "a_b.bin": b"\xff\0"}
    assert box.multi(language="python", files=files).stdout == "b'\\xff\\x00'\n"
    endless = box.execute(language="python", code="while True: pass", limits={"timeout_ms": 100})
    assert endless.status == "timeout"
    assert "python" in [language.name for language in box.languages().languages]


def test_a_callers_own_names_and_values_are_sent_as_they_are(box):
    value = {"snake_case": [{"files": {"a_b": 1}}], "big": 7**900}
    report = box.test(language="python", code="def same(it): return it", tests=[{"args": [value], "expected": value}])
    assert (report.verdict, report.results[0].actual) == ("pass", value)
    assert box.execute(language="bash", code="echo $my_name", env={"my_name": "x"}).stdout == "x\n"


def test_a_batch_gives_each_job_its_own_type(box):
    run, tested = box.batch(
        [
            {"type": "execute", "language": "python", "code": "print(1)"},
            {"type": "test", **ADD, "tests": [{"args": [1, 2], "expected": 4}], "stop_on_failure": True},
        ]
    )
    assert (run.stdout, tested.failed) == ("1\n", 1)
    assert box.batch([]) == []


def test_output_is_streamed_before_the_job_ends(box):
    pieces = []
    code = "import sys, time\nprint('a\\u2028\\n\\nevent: result', flush=True)\ntime.sleep(0.5)\nsys.exit('b')"
    result = box.execute(language="python", code=code, on_output=lambda *piece: pieces.append(piece))
    assert (
        "".join(text for stream, text in pieces if stream == "stdout") == result.stdout == "a\u2028\n\nevent: result\n"
    )
    assert (pieces[-1][0], result.exit_code) == ("stderr", 1)


def test_a_project_from_an_archive(box):
    archive, source = io.BytesIO(), b"def test_a(): assert 1\ndef test_b(): assert 0\n"
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        entry = tarfile.TarInfo("test_it.py")
        entry.size = len(source)
        tar.addfile(entry, io.BytesIO(source))
    report = box.project(archive=archive.getvalue())
    assert (report.verdict, report.passed, report.failed) == ("fail", 1, 1)


def test_a_stored_problem(box):
    cases = [{"stdin": "2", "expected": "4", "group": "small_ones"}, {"stdin": "3", "expected": "9", "group": "rest"}]
    stored = box.store_problem(tests=cases, groups={"small_ones": {"score": 30}, "rest": {"score": 70}})
    assert box.test(language="python", code="print(int(input()) * 2)", problem=stored.id).score == 30
    assert [it.id for it in box.problems()] == [box.problem(stored.id).id]
    assert box.share_problem(stored.id, ["*"]).submitters == ["*"]
    box.delete_problem(stored.id)
    assert box.problems() == []


def test_a_session_keeps_variables_and_files(box):
    with box.session(ttl_seconds=60) as session:
        session.run("x = 6")
        assert session.run("print(x * 7)").stdout == "42\n"
        assert session.run("1 / 0").error.name == "ZeroDivisionError"
        session.write("a b/é?#%.bin", b"\xff")
        assert session.exec("cat a*/* | wc -c").stdout == "1\n"
        assert (session.read("a b/é?#%.bin"), len(session.listdir("a b"))) == (b"\xff", 1)
        with pytest.raises(TollboxError, match="is a folder"):
            session.read("a b")
        assert session.start("sleep 60") > 0
        session.extend(30)
        session.pause()
        session.resume()
        snapshot = session.snapshot()
        session.remove("a b")
        assert session.listdir() == []
        assert [it.id for it in box.sessions()] == [session.info().id]
    with box.session(snapshot=snapshot) as copy:
        assert copy.read("a b/é?#%.bin") == b"\xff"
    assert [it.id for it in box.snapshots()] == [snapshot]
    box.delete_snapshot(snapshot)
    assert box.sessions() == []


def test_a_cell_whose_answer_is_lost_is_not_run_again(box, network):
    with Client(box.url, transport=network) as client, client.session() as session:
        network.faults = [httpx.ReadError("reset")]
        with pytest.raises(TollboxError, match="no answer"):
            session.exec("echo once >> log")
        assert session.read("log") == b"once\n"


def test_a_stream_that_breaks_shows_no_output_twice(box, network):
    cut = b'event: stdout\ndata: {"text":"1\\n"}\n\n'
    network.faults, pieces = [httpx.Response(200, headers={"content-type": "text/event-stream"}, content=cut)], []
    with Client(box.url, transport=network) as client:
        result = client.execute(language="python", code="print(1)", on_output=lambda *piece: pieces.append(piece))
    assert (pieces, result.stdout) == ([("stdout", "1\n")], "1\n")


def test_errors_name_their_cause(box, network):
    with Client(box.url, transport=network) as client:
        with pytest.raises(TollboxError, match="pyhton") as refusal:
            client.execute(language="pyhton", code="1")
        assert (pickle.loads(pickle.dumps(refusal.value)).status, len(network.requests)) == (400, 1)
        network.faults = [httpx.Response(200, text="<html>")]
        with pytest.raises(TollboxError, match="does not answer as tollbox does"):
            client.languages()
    with pytest.raises(TollboxError, match="--slots"):
        Client.local(slots="many")


def test_the_asynchronous_client(box):
    async def main():
        async with AsyncClient(box.url) as client, await client.session() as session:
            runs = [client.execute(language="python", code=f"print({n})") for n in range(20)]
            return [it.stdout for it in await asyncio.gather(*runs, session.exec("echo 20"))]

    assert asyncio.run(main()) == [f"{n}\n" for n in range(21)]


def test_a_local_server_ends_with_a_parent_that_is_killed(data_dir):
    code = f"import os, tollbox; b = tollbox.Client.local(data_dir='{data_dir}'); print(b.url, flush=True); os.abort()"
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    url = subprocess.run([sys.executable, "-c", code], env=env, stdout=subprocess.PIPE, text=True).stdout.strip()
    assert url.startswith("http://127.0.0.1:")
    with pytest.raises(httpx.ConnectError):
        for _ in range(600):
            time.sleep(0.1)
            httpx.get(f"{url}/health", trust_env=False)
