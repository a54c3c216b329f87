"""SandboxFusion's official SDK. Every call names its endpoint."""

import asyncio
from base64 import b64encode

import pytest
from sandbox_fusion import RunCodeRequest, SummaryMapping, run_code, run_code_async, summary_run_code_result

ENDINGS = SummaryMapping(CompileFailed="compile", RunFailed="run", RunTimeout="timeout")


def run(endpoint, **request):
    return run_code(RunCodeRequest(**request), endpoint=endpoint, max_attempts=1)


@pytest.mark.parametrize(
    ("language", "code", "timeout", "summary"),
    [
        ("python", "assert input() == 'in'", 30, "Success"),
        ("python", "import os; os.abort()", 30, "run"),
        ("python", "while True: pass", 0.2, "timeout"),
        ("cpp", "int main() {}", 30, "Success"),
        ("cpp", "int main( {", 30, "compile"),
    ],
)
def test_its_summary_reads_each_ending(server, language, code, timeout, summary):
    result = run(server.url, language=language, code=code, stdin="in", run_timeout=timeout, compile_timeout=60)
    assert summary_run_code_result(result, ENDINGS) == summary


def test_files_go_in_and_come_back(server):
    files = {"in.bin": b64encode(b"\xff\0").decode()}
    result = run(server.url, language="bash", code="cp in.bin out.bin", files=files, fetch_files=["out.bin"])
    assert result.files == {"out.bin": files["in.bin"]}


def test_many_at_once_are_queued(server):
    async def run_all():
        requests = [RunCodeRequest(language="python", code=f"print({n})") for n in range(64)]
        return await asyncio.gather(*(run_code_async(each, endpoint=server.url, max_attempts=1) for each in requests))

    assert [result.run_result.stdout for result in asyncio.run(run_all())] == [f"{n}\n" for n in range(64)]


def test_a_key_travels_in_the_endpoint(keyed):
    key = keyed.new_key()
    with pytest.raises(Exception, match="code 401"):
        run(keyed.url, language="python", code="1")
    for endpoint in [f"{keyed.url}/key/{key}", keyed.url.replace("//", f"//key:{key}@")]:
        assert run(endpoint, language="python", code="print(1)").run_result.stdout == "1\n"
    assert "/run_code" in keyed.log() and key not in keyed.log()
