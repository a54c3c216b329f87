// The API's requests and answers. Written by scripts/generate-clients. Do not edit.

export interface File {
  /** Relative, and may have folders. A lone program needs none. */
  name?: string | null;
  content: string;
  encoding?: "utf8" | "base64" | null;
}

export interface Limits {
  /** Wall time of the run, or of each case. */
  timeoutMs?: number | null;
  /** CPU time of all its processes; by default as the wall time. */
  cpuMs?: number | null;
  compileTimeoutMs?: number | null;
  memoryMb?: number | null;
  /** How much of each stream is kept. */
  outputBytes?: number | null;
}

export interface ExecuteRequest {
  /** The source code. */
  code: string;
  /** Its file's name, in place of the language's usual one. */
  saveAs?: string | null;
  /** The program's standard input. */
  stdin?: string | null;
  /** A name or an alias, in any case: `python`, `Node.js`, `C++`. */
  language: string;
  /** Exact, a prefix (`3.12`), a range, `*` or `latest`. */
  version?: string | null;
  /** A named set of toolchains and libraries, such as `data`. */
  environment?: string | null;
  /** Command-line arguments, passed through no shell. */
  args?: ReadonlyArray<string> | null;
  /** Flags for the compiler or interpreter, passed through no shell. */
  compilerOptions?: ReadonlyArray<string> | null;
  /** Environment variables. */
  env?: Record<string, string | null> | null;
  /** Files in the work folder. */
  files?: ReadonlyArray<File> | null | Record<string, string | Uint8Array>;
  /** Each is a positive integer, at most the server's ceiling. */
  limits?: Limits | null;
  /** Glob patterns of files to bring back. */
  artifacts?: ReadonlyArray<string> | null;
}

export interface MultiRequest {
  /** By default the language's main file, else the one that holds `main`, else the first. */
  entrypoint?: string | null;
  /** The program's standard input. */
  stdin?: string | null;
  /** A name or an alias, in any case: `python`, `Node.js`, `C++`. */
  language: string;
  /** Exact, a prefix (`3.12`), a range, `*` or `latest`. */
  version?: string | null;
  /** A named set of toolchains and libraries, such as `data`. */
  environment?: string | null;
  /** Command-line arguments, passed through no shell. */
  args?: ReadonlyArray<string> | null;
  /** Flags for the compiler or interpreter, passed through no shell. */
  compilerOptions?: ReadonlyArray<string> | null;
  /** Environment variables. */
  env?: Record<string, string | null> | null;
  /** Files in the work folder. */
  files: ReadonlyArray<File> | Record<string, string | Uint8Array>;
  /** Each is a positive integer, at most the server's ceiling. */
  limits?: Limits | null;
  /** Glob patterns of files to bring back. */
  artifacts?: ReadonlyArray<string> | null;
}

export interface VerifyRequest {
  /** Saved as `code.py`, `code.js` or the language's equivalent. */
  code: string;
  /** Source code that tests it. */
  tests: string;
  /** Build `code`, a line break and `tests` as one source, as benchmarks do. */
  join?: boolean | null;
  /** A skipped test is a `fail`. */
  failOnSkip?: boolean | null;
  /** A name or an alias, in any case: `python`, `Node.js`, `C++`. */
  language: string;
  /** Exact, a prefix (`3.12`), a range, `*` or `latest`. */
  version?: string | null;
  /** A named set of toolchains and libraries, such as `data`. */
  environment?: string | null;
  /** Command-line arguments, passed through no shell. */
  args?: ReadonlyArray<string> | null;
  /** Flags for the compiler or interpreter, passed through no shell. */
  compilerOptions?: ReadonlyArray<string> | null;
  /** Environment variables. */
  env?: Record<string, string | null> | null;
  /** Files in the work folder. */
  files?: ReadonlyArray<File> | null | Record<string, string | Uint8Array>;
  /** Each is a positive integer, at most the server's ceiling. */
  limits?: Limits | null;
  /** Glob patterns of files to bring back. */
  artifacts?: ReadonlyArray<string> | null;
}

export interface Case {
  name?: string | null;
  /** The function's arguments, or the program's standard input. */
  input?: unknown;
  /** Always the list of arguments. */
  args?: ReadonlyArray<unknown> | null;
  /** Always standard input. */
  stdin?: unknown;
  /** What the function returns, or what the program prints. */
  expected?: unknown;
  /** The type of error that is expected, or true for any. */
  throws?: unknown;
  /** In place of the job's. */
  limits?: Limits | null;
  /** In the work folder, for this case alone. */
  files?: ReadonlyArray<File> | null | Record<string, string | Uint8Array>;
  /** One of `groups`. */
  group?: string | null;
  /** Its result shows only its status and times. */
  hidden?: boolean | null;
}

export interface Judge {
  language: string;
  code: string;
  protocol?: "testlib" | "kattis" | null;
  /** Such as testlib.h. */
  files?: ReadonlyArray<File> | null | Record<string, string | Uint8Array>;
  /** They follow the protocol's own arguments. */
  args?: ReadonlyArray<string> | null;
}

export interface Group {
  score: number;
  aggregate?: "all" | "sum" | null;
}

export interface TestRequest {
  /** The source code; without it, the program is in `files`. */
  code?: string | null;
  /** Among `files`. */
  entrypoint?: string | null;
  /** The cases, each `{input, expected}`. */
  tests?: ReadonlyArray<Case> | null;
  /** A stored problem's id, in place of `tests`. */
  problem?: string | null;
  /** The function to call, if the code has several. */
  function?: string | null;
  mode?: "function" | "stdin" | null;
  /** Judge this argument after the call, for work done in place. */
  resultFrom?: number | null;
  compare?: "exact" | "tokens" | "unordered" | null;
  /** For floats, relative or absolute; 1e-9 by default. */
  tolerance?: number | null;
  ignoreCase?: boolean | null;
  /** Compare output as Kattis's default validator. */
  validatorFlags?: ReadonlyArray<string> | null;
  /** A program, or with no `protocol` code that defines `check(input, expected, actual)`. */
  checker?: Judge | null;
  /** A program that talks with the submission, and alone sees the input. */
  interactor?: Judge | null;
  /** What each group of cases is worth. */
  groups?: Record<string, Group> | null;
  /** Multiplies the time limits, by language. */
  timeMultipliers?: Record<string, number> | null;
  detail?: "full" | "summary" | null;
  stopOnFailure?: boolean | null;
  /** Call the function for all cases in one process, in order. */
  sharedProcess?: boolean | null;
  /** A name or an alias, in any case: `python`, `Node.js`, `C++`. */
  language: string;
  /** Exact, a prefix (`3.12`), a range, `*` or `latest`. */
  version?: string | null;
  /** A named set of toolchains and libraries, such as `data`. */
  environment?: string | null;
  /** Command-line arguments, passed through no shell. */
  args?: ReadonlyArray<string> | null;
  /** Flags for the compiler or interpreter, passed through no shell. */
  compilerOptions?: ReadonlyArray<string> | null;
  /** Environment variables. */
  env?: Record<string, string | null> | null;
  /** Files in the work folder. */
  files?: ReadonlyArray<File> | null | Record<string, string | Uint8Array>;
  /** Each is a positive integer, at most the server's ceiling. */
  limits?: Limits | null;
  /** Glob patterns of files to bring back. */
  artifacts?: ReadonlyArray<string> | null;
}

export interface CheckRequest {
  /** The source code; without it, the program is in `files`. */
  code?: string | null;
  /** By default the language's main file, else the one that holds `main`, else the first. */
  entrypoint?: string | null;
  /** A name or an alias, in any case: `python`, `Node.js`, `C++`. */
  language: string;
  /** Exact, a prefix (`3.12`), a range, `*` or `latest`. */
  version?: string | null;
  /** A named set of toolchains and libraries, such as `data`. */
  environment?: string | null;
  /** Command-line arguments, passed through no shell. */
  args?: ReadonlyArray<string> | null;
  /** Flags for the compiler or interpreter, passed through no shell. */
  compilerOptions?: ReadonlyArray<string> | null;
  /** Environment variables. */
  env?: Record<string, string | null> | null;
  /** Files in the work folder. */
  files?: ReadonlyArray<File> | null | Record<string, string | Uint8Array>;
  /** Each is a positive integer, at most the server's ceiling. */
  limits?: Limits | null;
  /** Glob patterns of files to bring back. */
  artifacts?: ReadonlyArray<string> | null;
}

export interface ProjectRequest {
  /** The project's files. */
  files?: ReadonlyArray<File> | null | Record<string, string | Uint8Array>;
  /** In place of `files`: a zip or tar.gz file, in base64. */
  archive?: string | null | Uint8Array;
  /** A unified diff, which is applied first. */
  patch?: string | null;
  /** A shell command that runs the tests. By default the project's layout decides. */
  command?: string | null;
  /** Its dependencies come from here; `dev` by default. */
  environment?: string | null;
  /** Whose tests to run, if the project has the layouts of several. */
  language?: string | null;
  /** A skipped test is a `fail`. */
  failOnSkip?: boolean | null;
  /** Environment variables. */
  env?: Record<string, string | null> | null;
  /** Each is a positive integer, at most the server's ceiling. */
  limits?: Limits | null;
  /** Glob patterns of files to bring back. */
  artifacts?: ReadonlyArray<string> | null;
}

export interface ProblemRequest {
  /** The cases, each `{input, expected}`. */
  tests: ReadonlyArray<Case> | null;
  /** The function to call, if the code has several. */
  function?: string | null;
  mode?: "function" | "stdin" | null;
  /** Judge this argument after the call, for work done in place. */
  resultFrom?: number | null;
  compare?: "exact" | "tokens" | "unordered" | null;
  /** For floats, relative or absolute; 1e-9 by default. */
  tolerance?: number | null;
  ignoreCase?: boolean | null;
  /** Compare output as Kattis's default validator. */
  validatorFlags?: ReadonlyArray<string> | null;
  /** A program, or with no `protocol` code that defines `check(input, expected, actual)`. */
  checker?: Judge | null;
  /** A program that talks with the submission, and alone sees the input. */
  interactor?: Judge | null;
  /** What each group of cases is worth. */
  groups?: Record<string, Group> | null;
  /** Multiplies the time limits, by language. */
  timeMultipliers?: Record<string, number> | null;
  detail?: "full" | "summary" | null;
  stopOnFailure?: boolean | null;
  /** For its owner to know it by. It counts as content. */
  title?: string | null;
  /** For every submission. Only the owner can change them in one. */
  limits?: Limits | null;
  /** The ids of other keys that may submit to it, or `*` for anyone who knows its id. */
  submitters?: ReadonlyArray<string> | null;
}

export interface SessionLimits {
  /** For all its processes and files together. */
  memoryMb?: number | null;
  /** The default for each cell or command. */
  timeoutMs?: number | null;
  /** The default for each cell or command. */
  outputBytes?: number | null;
}

export interface SessionRequest {
  /** By default `data` if it is installed, and else the host's own toolchains. */
  environment?: string | null;
  /** Files in the work folder. */
  files?: ReadonlyArray<File> | null | Record<string, string | Uint8Array>;
  /** Environment variables. */
  env?: Record<string, string | null> | null;
  limits?: SessionLimits | null;
  /** How long it lasts; 300 by default. */
  ttlSeconds?: number | null;
  /** The id of a snapshot, whose files it starts with. */
  snapshot?: string | null;
  /** Let it reach the hosts that the operator has listed. */
  network?: boolean | null;
}

export interface CallLimits {
  /** Wall time; 60,000 unless the session has set another. */
  timeoutMs?: number | null;
  /** How much of each stream is kept. */
  outputBytes?: number | null;
}

export interface CellOptions {
  /** `python`, which is the default, `javascript`, `typescript` or `bash`. */
  language?: string | null;
  limits?: CallLimits | null;
}

export interface CommandOptions {
  stdin?: string | null;
  /** By default the work folder. */
  cwd?: string | null;
  /** Environment variables. */
  env?: Record<string, string | null> | null;
  limits?: CallLimits | null;
}

export type Job =
  | ({ type: "execute" } & ExecuteRequest)
  | ({ type: "multi" } & MultiRequest)
  | ({ type: "verify" } & VerifyRequest)
  | ({ type: "test" } & TestRequest)
  | ({ type: "check" } & CheckRequest)
  | ({ type: "project" } & ProjectRequest);

export interface Compile {
  stdout: string;
  stderr: string;
  exitCode: number;
  durationMs: number;
}

export interface Artifact {
  name: string;
  mediaType: string;
  encoding: "utf8" | "base64" | (string & {});
  content: string;
}

export interface Outcome {
  stdout: string;
  /** After a failed build, the compiler's errors. */
  stderr: string;
  /** 128 + n after signal n. */
  exitCode: number;
  language: string;
  version: string;
  status: "ok" | "compile_error" | "runtime_error" | "timeout" | "memory_limit" | "output_limit" | (string & {});
  signal: string | null;
  /** The limit that the job ran into, if any. */
  limit: "wall_time" | "cpu_time" | "memory" | "tasks" | "files" | "output" | (string & {}) | null;
  /** Null when the status is `ok`; else what happened, and what to change. */
  message: string | null;
  /** The middle of a stream was cut, or an artifact left out. */
  truncated: boolean;
  durationMs: number;
  cpuMs: number;
  memoryKb: number;
  compile?: Compile | null;
  artifacts: Array<Artifact>;
  /** What the caller probably did not intend. */
  warnings?: Array<string>;
}

export interface TestResult {
  name: string;
  result: "pass" | "fail" | "skip" | (string & {});
  message: string | null;
}

export interface Verification extends Outcome {
  /** `pass` means that the tests ran to their end and none failed. */
  verdict: "pass" | "fail" | (string & {});
  reason: string;
  /** `harness` if the tests were seen to end or to fail; `exit_code` if the status is all there is to go by. */
  evidence: "harness" | "exit_code" | (string & {});
  /** The tests that have names. */
  tests: Array<TestResult>;
}

export interface GroupResult {
  score: number;
  maxScore: number;
  passed: number;
  total: number;
}

export interface CaseResult {
  index: number;
  name: string | null;
  passed: boolean;
  status:
    | "wrong_answer"
    | "judge_error"
    | "skipped"
    | "ok"
    | "compile_error"
    | "runtime_error"
    | "timeout"
    | "memory_limit"
    | "output_limit"
    | (string & {});
  group?: string | null;
  /** The share of its points that a checker or an interactor awarded. */
  fraction?: number | null;
  hidden?: boolean;
  input?: unknown;
  /** The arguments that the function was called with. */
  args?: unknown;
  expected?: unknown;
  actual?: unknown;
  stdout?: string | null;
  stderr?: string | null;
  /** For a wrong answer, the first difference. */
  message: string | null;
  /** Something above was cut to fit the answer. The comparison saw all of it. */
  truncated: boolean;
  durationMs: number;
  cpuMs: number;
  memoryKb: number;
  artifacts?: Array<Artifact>;
}

export interface TestReport {
  verdict: "pass" | "fail" | (string & {});
  total: number;
  passed: number;
  /** Skipped cases included. */
  failed: number;
  language: string;
  version: string;
  mode: "function" | "stdin" | (string & {});
  function: string | null;
  /** With `groups`, the points earned. */
  score?: number | null;
  maxScore?: number | null;
  groups?: Record<string, GroupResult>;
  results: Array<CaseResult>;
  compile?: Compile | null;
  /** Why a case could not be judged. That is no fault of the submission's. */
  judgeError?: string | null;
  /** What the caller probably did not intend. */
  warnings?: Array<string>;
}

export interface ProjectTest {
  name: string;
  status: "pass" | "fail" | "skip" | (string & {});
  message: string | null;
  /** Null if the runner does not say. */
  durationMs: number | null;
}

export interface ProjectReport extends Outcome {
  /** `pass` means that the tests ran to their end and none failed. */
  verdict: "pass" | "fail" | (string & {});
  reason: string;
  /** `harness` if a test runner's report was read; `exit_code` if the status is all there is to go by. */
  evidence: "harness" | "exit_code" | (string & {});
  total: number;
  passed: number;
  failed: number;
  skipped: number;
  tests: Array<ProjectTest>;
}

export interface StoredProblem {
  /** The same content has the same id. */
  id: string;
  /** False if you had stored it already. */
  isNew: boolean;
  /** What the caller probably did not intend. */
  warnings?: Array<string>;
}

export interface ProblemCase {
  name: string | null;
  group: string | null;
  hidden: boolean | null;
}

export interface Problem {
  id: string;
  title: string | null;
  cases: number;
  /** What it takes of the quota. */
  bytes: number;
  createdAt: string;
  /** The ids of the other keys that may submit to it, or `*` for anyone who knows its id. */
  submitters: Array<string>;
  /** Left out of a list. */
  tests?: Array<ProblemCase> | null;
}

export interface SessionTime {
  /** With no key, whoever holds this owns the session. */
  id: string;
  expiresAt: string;
  warnings?: Array<string>;
}

export interface SessionInfo {
  id: string;
  /** `running` or `paused`. */
  state: string;
  /** Null for the host's own toolchains. */
  environment: string | null;
  memoryMb: number;
  startedAt: string;
  /** For a session of which only the files are left, when those are deleted. */
  expiresAt: string;
  /** Gives access to this session alone, such as to its ports. */
  accessToken: string;
}

export interface CellError {
  name: string;
  value: string;
  traceback: string;
}

export interface Cell extends Outcome {
  /** The last expression, as text. */
  value: string | null;
  /** Each rich output, by media type. Images are in base64. */
  results: Array<unknown>;
  /** An exception that the cell did not catch. */
  error: CellError | null;
}

export interface FileInfo {
  name: string;
  path: string;
  /** `file`, `folder` or `other`. A link has its target's. */
  type: string;
  size: number;
  modifiedAt: string;
  /** Only for a symbolic link. */
  linkTarget?: string | null;
}

export interface Snapshot {
  id: string;
  /** Compressed. */
  size: number;
  createdAt: string;
  expiresAt: string;
}

export interface SnapshotList {
  snapshots: Array<Snapshot>;
}

export interface Language {
  name: string;
  title: string;
  aliases: Array<string>;
  /** The first is the default. */
  versions: Array<string>;
  /** The modes of `/api/test` that it has. */
  modes: Array<"function" | "stdin" | (string & {})>;
  /** Whether `/verify` covers it. */
  verify: boolean;
  /** Libraries that can be imported. */
  packages: Array<string>;
  /** A program that reads an integer and prints its square. */
  example: string;
  /** The name that a program's code is saved under. */
  main: string;
  compiled: boolean;
  /** Whether `/api/check` covers it. */
  check: boolean;
}

export interface Limit {
  default: number;
  ceiling: number;
}

export interface ServerLimits {
  timeoutMs: Limit;
  compileTimeoutMs: Limit;
  memoryMb: Limit;
  outputBytes: Limit;
}

export interface Languages {
  languages: Array<Language>;
  limits: ServerLimits;
}

export interface Environment {
  name: string;
  /** Each language, with its version. */
  languages: Record<string, string>;
  /** By source (`debian`, `conda`, `pip`, `npm`, `crates`): each package that was asked for, with its version. */
  packages: Record<string, Record<string, string>>;
}

export interface EnvironmentList {
  environments: Array<Environment>;
}

export interface Credit {
  /** In dollars. Null for a key that is never charged. */
  balance: string | null;
  /** It is no secret, and names the key among a problem's submitters. */
  keyId?: string | null;
}

export interface UsageRow {
  /** In UTC, as `2026-01-31`. */
  day: string;
  route: string;
  calls: number;
  spent: string;
}

export interface Usage {
  calls: number;
  /** In dollars, less refunds. */
  spent: string;
  /** One for each day and route, the earliest first. */
  rows: Array<UsageRow>;
}
