"""The API's requests and answers. Written by scripts/generate-clients. Do not edit."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from typing_extensions import Required, TypedDict

from tollbox._model import Model

_VERBATIM = frozenset(["args", "env", "expected", "groups", "input", "stdin", "throws", "timeMultipliers"])


class File(TypedDict, total=False):
    name: str | None
    "Relative, and may have folders. A lone program needs none."
    content: Required[str]
    encoding: Literal["utf8", "base64"] | None


class Limits(TypedDict, total=False):
    timeout_ms: int | None
    "Wall time of the run, or of each case."
    cpu_ms: int | None
    "CPU time of all its processes; by default as the wall time."
    compile_timeout_ms: int | None
    memory_mb: int | None
    output_bytes: int | None
    "How much of each stream is kept."


class ExecuteRequest(TypedDict, total=False):
    code: Required[str]
    "The source code."
    save_as: str | None
    "Its file's name, in place of the language's usual one."
    stdin: str | None
    "The program's standard input."
    language: Required[str]
    "A name or an alias, in any case: `python`, `Node.js`, `C++`."
    version: str | None
    "Exact, a prefix (`3.12`), a range, `*` or `latest`."
    environment: str | None
    "A named set of toolchains and libraries, such as `data`."
    args: Sequence[str] | None
    "Command-line arguments, passed through no shell."
    compiler_options: Sequence[str] | None
    "Flags for the compiler or interpreter, passed through no shell."
    env: Mapping[str, str | None] | None
    "Environment variables."
    files: Sequence[File] | None | Mapping[str, str | bytes]
    "Files in the work folder."
    limits: Limits | None
    "Each is a positive integer, at most the server's ceiling."
    artifacts: Sequence[str] | None
    "Glob patterns of files to bring back."


class MultiRequest(TypedDict, total=False):
    entrypoint: str | None
    "By default the language's main file, else the one that holds `main`, else the first."
    stdin: str | None
    "The program's standard input."
    language: Required[str]
    "A name or an alias, in any case: `python`, `Node.js`, `C++`."
    version: str | None
    "Exact, a prefix (`3.12`), a range, `*` or `latest`."
    environment: str | None
    "A named set of toolchains and libraries, such as `data`."
    args: Sequence[str] | None
    "Command-line arguments, passed through no shell."
    compiler_options: Sequence[str] | None
    "Flags for the compiler or interpreter, passed through no shell."
    env: Mapping[str, str | None] | None
    "Environment variables."
    files: Required[Sequence[File] | Mapping[str, str | bytes]]
    "Files in the work folder."
    limits: Limits | None
    "Each is a positive integer, at most the server's ceiling."
    artifacts: Sequence[str] | None
    "Glob patterns of files to bring back."


class VerifyRequest(TypedDict, total=False):
    code: Required[str]
    "Saved as `code.py`, `code.js` or the language's equivalent."
    tests: Required[str]
    "Source code that tests it."
    join: bool | None
    "Build `code`, a line break and `tests` as one source, as benchmarks do."
    fail_on_skip: bool | None
    "A skipped test is a `fail`."
    language: Required[str]
    "A name or an alias, in any case: `python`, `Node.js`, `C++`."
    version: str | None
    "Exact, a prefix (`3.12`), a range, `*` or `latest`."
    environment: str | None
    "A named set of toolchains and libraries, such as `data`."
    args: Sequence[str] | None
    "Command-line arguments, passed through no shell."
    compiler_options: Sequence[str] | None
    "Flags for the compiler or interpreter, passed through no shell."
    env: Mapping[str, str | None] | None
    "Environment variables."
    files: Sequence[File] | None | Mapping[str, str | bytes]
    "Files in the work folder."
    limits: Limits | None
    "Each is a positive integer, at most the server's ceiling."
    artifacts: Sequence[str] | None
    "Glob patterns of files to bring back."


class Case(TypedDict, total=False):
    name: str | None
    input: Any
    "The function's arguments, or the program's standard input."
    args: Sequence[Any] | None
    "Always the list of arguments."
    stdin: Any
    "Always standard input."
    expected: Any
    "What the function returns, or what the program prints."
    throws: Any
    "The type of error that is expected, or true for any."
    limits: Limits | None
    "In place of the job's."
    files: Sequence[File] | None | Mapping[str, str | bytes]
    "In the work folder, for this case alone."
    group: str | None
    "One of `groups`."
    hidden: bool | None
    "Its result shows only its status and times."


class Judge(TypedDict, total=False):
    language: Required[str]
    code: Required[str]
    protocol: Literal["testlib", "kattis"] | None
    files: Sequence[File] | None | Mapping[str, str | bytes]
    "Such as testlib.h."
    args: Sequence[str] | None
    "They follow the protocol's own arguments."


class Group(TypedDict, total=False):
    score: Required[float]
    aggregate: Literal["all", "sum"] | None


class TestRequest(TypedDict, total=False):
    code: str | None
    "The source code; without it, the program is in `files`."
    entrypoint: str | None
    "Among `files`."
    tests: Sequence[Case] | None
    "The cases, each `{input, expected}`."
    problem: str | None
    "A stored problem's id, in place of `tests`."
    function: str | None
    "The function to call, if the code has several."
    mode: Literal["function", "stdin"] | None
    result_from: int | None
    "Judge this argument after the call, for work done in place."
    compare: Literal["exact", "tokens", "unordered"] | None
    tolerance: float | None
    "For floats, relative or absolute; 1e-9 by default."
    ignore_case: bool | None
    validator_flags: Sequence[str] | None
    "Compare output as Kattis's default validator."
    checker: Judge | None
    "A program, or with no `protocol` code that defines `check(input, expected, actual)`."
    interactor: Judge | None
    "A program that talks with the submission, and alone sees the input."
    groups: Mapping[str, Group] | None
    "What each group of cases is worth."
    time_multipliers: Mapping[str, float] | None
    "Multiplies the time limits, by language."
    detail: Literal["full", "summary"] | None
    stop_on_failure: bool | None
    shared_process: bool | None
    "Call the function for all cases in one process, in order."
    language: Required[str]
    "A name or an alias, in any case: `python`, `Node.js`, `C++`."
    version: str | None
    "Exact, a prefix (`3.12`), a range, `*` or `latest`."
    environment: str | None
    "A named set of toolchains and libraries, such as `data`."
    args: Sequence[str] | None
    "Command-line arguments, passed through no shell."
    compiler_options: Sequence[str] | None
    "Flags for the compiler or interpreter, passed through no shell."
    env: Mapping[str, str | None] | None
    "Environment variables."
    files: Sequence[File] | None | Mapping[str, str | bytes]
    "Files in the work folder."
    limits: Limits | None
    "Each is a positive integer, at most the server's ceiling."
    artifacts: Sequence[str] | None
    "Glob patterns of files to bring back."


class CheckRequest(TypedDict, total=False):
    code: str | None
    "The source code; without it, the program is in `files`."
    entrypoint: str | None
    "By default the language's main file, else the one that holds `main`, else the first."
    language: Required[str]
    "A name or an alias, in any case: `python`, `Node.js`, `C++`."
    version: str | None
    "Exact, a prefix (`3.12`), a range, `*` or `latest`."
    environment: str | None
    "A named set of toolchains and libraries, such as `data`."
    args: Sequence[str] | None
    "Command-line arguments, passed through no shell."
    compiler_options: Sequence[str] | None
    "Flags for the compiler or interpreter, passed through no shell."
    env: Mapping[str, str | None] | None
    "Environment variables."
    files: Sequence[File] | None | Mapping[str, str | bytes]
    "Files in the work folder."
    limits: Limits | None
    "Each is a positive integer, at most the server's ceiling."
    artifacts: Sequence[str] | None
    "Glob patterns of files to bring back."


class ProjectRequest(TypedDict, total=False):
    files: Sequence[File] | None | Mapping[str, str | bytes]
    "The project's files."
    archive: str | None | bytes
    "In place of `files`: a zip or tar.gz file, in base64."
    patch: str | None
    "A unified diff, which is applied first."
    command: str | None
    "A shell command that runs the tests. By default the project's layout decides."
    environment: str | None
    "Its dependencies come from here; `dev` by default."
    language: str | None
    "Whose tests to run, if the project has the layouts of several."
    fail_on_skip: bool | None
    "A skipped test is a `fail`."
    env: Mapping[str, str | None] | None
    "Environment variables."
    limits: Limits | None
    "Each is a positive integer, at most the server's ceiling."
    artifacts: Sequence[str] | None
    "Glob patterns of files to bring back."


class ProblemRequest(TypedDict, total=False):
    tests: Required[Sequence[Case] | None]
    "The cases, each `{input, expected}`."
    function: str | None
    "The function to call, if the code has several."
    mode: Literal["function", "stdin"] | None
    result_from: int | None
    "Judge this argument after the call, for work done in place."
    compare: Literal["exact", "tokens", "unordered"] | None
    tolerance: float | None
    "For floats, relative or absolute; 1e-9 by default."
    ignore_case: bool | None
    validator_flags: Sequence[str] | None
    "Compare output as Kattis's default validator."
    checker: Judge | None
    "A program, or with no `protocol` code that defines `check(input, expected, actual)`."
    interactor: Judge | None
    "A program that talks with the submission, and alone sees the input."
    groups: Mapping[str, Group] | None
    "What each group of cases is worth."
    time_multipliers: Mapping[str, float] | None
    "Multiplies the time limits, by language."
    detail: Literal["full", "summary"] | None
    stop_on_failure: bool | None
    title: str | None
    "For its owner to know it by. It counts as content."
    limits: Limits | None
    "For every submission. Only the owner can change them in one."
    submitters: Sequence[str] | None
    "The ids of other keys that may submit to it, or `*` for anyone who knows its id."


class SessionLimits(TypedDict, total=False):
    memory_mb: float | None
    "For all its processes and files together."
    timeout_ms: float | None
    "The default for each cell or command."
    output_bytes: float | None
    "The default for each cell or command."


class SessionRequest(TypedDict, total=False):
    environment: str | None
    "By default `data` if it is installed, and else the host's own toolchains."
    files: Sequence[File] | None | Mapping[str, str | bytes]
    "Files in the work folder."
    env: Mapping[str, str | None] | None
    "Environment variables."
    limits: SessionLimits | None
    ttl_seconds: float | None
    "How long it lasts; 300 by default."
    snapshot: str | None
    "The id of a snapshot, whose files it starts with."
    network: bool | None
    "Let it reach the hosts that the operator has listed."


class CallLimits(TypedDict, total=False):
    timeout_ms: float | None
    "Wall time; 60,000 unless the session has set another."
    output_bytes: float | None
    "How much of each stream is kept."


class CellOptions(TypedDict, total=False):
    language: str | None
    "`python`, which is the default, `javascript`, `typescript` or `bash`."
    limits: CallLimits | None


class CommandOptions(TypedDict, total=False):
    stdin: str | None
    cwd: str | None
    "By default the work folder."
    env: Mapping[str, str | None] | None
    "Environment variables."
    limits: CallLimits | None


class ExecuteJob(ExecuteRequest):
    type: Literal["execute"]


class MultiJob(MultiRequest):
    type: Literal["multi"]


class VerifyJob(VerifyRequest):
    type: Literal["verify"]


class TestJob(TestRequest):
    type: Literal["test"]


class CheckJob(CheckRequest):
    type: Literal["check"]


class ProjectJob(ProjectRequest):
    type: Literal["project"]


Job = ExecuteJob | MultiJob | VerifyJob | TestJob | CheckJob | ProjectJob


class Compile(Model):
    stdout: str
    stderr: str
    exit_code: int
    duration_ms: int


class Artifact(Model):
    name: str
    media_type: str
    encoding: Literal["utf8", "base64"] | str
    content: str


class Outcome(Model):
    stdout: str
    stderr: str
    "After a failed build, the compiler's errors."
    exit_code: int
    "128 + n after signal n."
    language: str
    version: str
    status: Literal["ok", "compile_error", "runtime_error", "timeout", "memory_limit", "output_limit"] | str
    signal: str | None
    limit: Literal["wall_time", "cpu_time", "memory", "tasks", "files", "output"] | str | None
    "The limit that the job ran into, if any."
    message: str | None
    "Null when the status is `ok`; else what happened, and what to change."
    truncated: bool
    "The middle of a stream was cut, or an artifact left out."
    duration_ms: int
    cpu_ms: int
    memory_kb: int
    compile: Compile | None = None
    artifacts: list[Artifact]
    warnings: list[str] = []
    "What the caller probably did not intend."


class TestResult(Model):
    name: str
    result: Literal["pass", "fail", "skip"] | str
    message: str | None


class Verification(Outcome):
    verdict: Literal["pass", "fail"] | str
    "`pass` means that the tests ran to their end and none failed."
    reason: str
    evidence: Literal["harness", "exit_code"] | str
    "`harness` if the tests were seen to end or to fail; `exit_code` if the status is all there is to go by."
    tests: list[TestResult]
    "The tests that have names."


class GroupResult(Model):
    score: float
    max_score: float
    passed: int
    total: int


class CaseResult(Model):
    index: int
    name: str | None
    passed: bool
    status: (
        Literal[
            "wrong_answer",
            "judge_error",
            "skipped",
            "ok",
            "compile_error",
            "runtime_error",
            "timeout",
            "memory_limit",
            "output_limit",
        ]
        | str
    )
    group: str | None = None
    fraction: float | None = None
    "The share of its points that a checker or an interactor awarded."
    hidden: bool = False
    input: Any = None
    args: Any = None
    "The arguments that the function was called with."
    expected: Any = None
    actual: Any = None
    stdout: str | None = None
    stderr: str | None = None
    message: str | None
    "For a wrong answer, the first difference."
    truncated: bool
    "Something above was cut to fit the answer. The comparison saw all of it."
    duration_ms: int
    cpu_ms: int
    memory_kb: int
    artifacts: list[Artifact] = []


class TestReport(Model):
    verdict: Literal["pass", "fail"] | str
    total: int
    passed: int
    failed: int
    "Skipped cases included."
    language: str
    version: str
    mode: Literal["function", "stdin"] | str
    function: str | None
    score: float | None = None
    "With `groups`, the points earned."
    max_score: float | None = None
    groups: dict[str, GroupResult] = {}
    results: list[CaseResult]
    compile: Compile | None = None
    judge_error: str | None = None
    "Why a case could not be judged. That is no fault of the submission's."
    warnings: list[str] = []
    "What the caller probably did not intend."


class ProjectTest(Model):
    name: str
    status: Literal["pass", "fail", "skip"] | str
    message: str | None
    duration_ms: int | None
    "Null if the runner does not say."


class ProjectReport(Outcome):
    verdict: Literal["pass", "fail"] | str
    "`pass` means that the tests ran to their end and none failed."
    reason: str
    evidence: Literal["harness", "exit_code"] | str
    "`harness` if a test runner's report was read; `exit_code` if the status is all there is to go by."
    total: int
    passed: int
    failed: int
    skipped: int
    tests: list[ProjectTest]


class StoredProblem(Model):
    id: str
    "The same content has the same id."
    is_new: bool
    "False if you had stored it already."
    warnings: list[str] = []
    "What the caller probably did not intend."


class ProblemCase(Model):
    name: str | None
    group: str | None
    hidden: bool | None


class Problem(Model):
    id: str
    title: str | None
    cases: int
    bytes: int
    "What it takes of the quota."
    created_at: str
    submitters: list[str]
    "The ids of the other keys that may submit to it, or `*` for anyone who knows its id."
    tests: list[ProblemCase] | None = None
    "Left out of a list."


class SessionTime(Model):
    id: str
    "With no key, whoever holds this owns the session."
    expires_at: str
    warnings: list[str] = []


class SessionInfo(Model):
    id: str
    state: str
    "`running` or `paused`."
    environment: str | None
    "Null for the host's own toolchains."
    memory_mb: int
    started_at: str
    expires_at: str
    "For a session of which only the files are left, when those are deleted."
    access_token: str
    "Gives access to this session alone, such as to its ports."


class CellError(Model):
    name: str
    value: str
    traceback: str


class Cell(Outcome):
    value: str | None
    "The last expression, as text."
    results: list[Any]
    "Each rich output, by media type. Images are in base64."
    error: CellError | None
    "An exception that the cell did not catch."


class FileInfo(Model):
    name: str
    path: str
    type: str
    "`file`, `folder` or `other`. A link has its target's."
    size: int
    modified_at: str
    link_target: str | None = None
    "Only for a symbolic link."


class Snapshot(Model):
    id: str
    size: int
    "Compressed."
    created_at: str
    expires_at: str


class SnapshotList(Model):
    snapshots: list[Snapshot]


class Language(Model):
    name: str
    title: str
    aliases: list[str]
    versions: list[str]
    "The first is the default."
    modes: list[Literal["function", "stdin"] | str]
    "The modes of `/api/test` that it has."
    verify: bool
    "Whether `/verify` covers it."
    packages: list[str]
    "Libraries that can be imported."
    example: str
    "A program that reads an integer and prints its square."
    main: str
    "The name that a program's code is saved under."
    compiled: bool
    check: bool
    "Whether `/api/check` covers it."


class Limit(Model):
    default: int
    ceiling: int


class ServerLimits(Model):
    timeout_ms: Limit
    compile_timeout_ms: Limit
    memory_mb: Limit
    output_bytes: Limit


class Languages(Model):
    languages: list[Language]
    limits: ServerLimits


class Environment(Model):
    name: str
    languages: dict[str, str]
    "Each language, with its version."
    packages: dict[str, dict[str, str]]
    "By source (`debian`, `conda`, `pip`, `npm`, `crates`): each package that was asked for, with its version."


class EnvironmentList(Model):
    environments: list[Environment]


class Credit(Model):
    balance: str | None
    "In dollars. Null for a key that is never charged."
    key_id: str | None = None
    "It is no secret, and names the key among a problem's submitters."


class UsageRow(Model):
    day: str
    "In UTC, as `2026-01-31`."
    route: str
    calls: int
    spent: str


class Usage(Model):
    calls: int
    spent: str
    "In dollars, less refunds."
    rows: list[UsageRow]
    "One for each day and route, the earliest first."
