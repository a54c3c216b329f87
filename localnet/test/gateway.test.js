// A gateway answers as one machine does.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import WebSocket from "ws";
import { startCluster, python } from "./cluster-support.js";
import { EXECUTE, startStack, until } from "./support.js";

const VARIES = /^(durationMs|cpuMs|memoryKb|(cpu_|wall_|execution_)?time|memory)$/;
const comparable = ({ status, text }) => [status, text.replace(/\\?"(\w+)\\?": ?("[\d.]*"|[\d.e-]+)/g, withoutVarying)];
const withoutVarying = (field, name) => (VARIES.test(name) ? name : field);

const ADD = "def add(a, b):\n    print(a)\n    return a + b";
const SAME = "def same(value): return value";
const TURNS = "import os, time\nfor fd in 1, 2, 1: os.write(fd, b'%d' % fd); time.sleep(0.3)";
const BINARY = "import os; os.write(1, bytes([255, 0]))";
const deep = `${"[".repeat(120)}${"]".repeat(120)}`;
const C = { language: "c", code: '#include <stdio.h>\nint main() { puts("é"); return 3; }' };
const MCP = { accept: "application/json, text/event-stream", "content-type": "application/json" };
const checker = { language: "js", code: "function check(input, expected, actual) { return actual > expected }" };

/** Each is a status, a path and a body. */
const CALLS = [
  [200, "/api/languages"],
  [
    200,
    EXECUTE,
    python("import os, sys; print(input(), sys.argv[1:], os.environ['A'])", {
      stdin: "hi",
      args: ["a b"],
      env: { A: "é" },
    }),
  ],
  [200, EXECUTE, python("open('a.png', 'wb').write(bytes(range(256))); 1 / 0", { artifacts: ["*.png"] })],
  [200, EXECUTE, python("while True: pass", { limits: { timeoutMs: 200, cpuMs: 9000 } })],
  [200, EXECUTE, C],
  [200, "/api/check", { ...C, code: "int main() { return x; }" }],
  [
    200,
    "/api/multi",
    {
      language: "PY",
      files: [
        { name: "main.py", content: "print(open('d/a', 'rb').read())" },
        { name: "d/a", content: "/wA=", encoding: "base64" },
      ],
    },
  ],
  [200, "/verify", python(ADD, { tests: "def test_a(): assert add(1, 1) == 3" })],
  [
    200,
    "/api/test",
    python(ADD, {
      tests: [
        { input: [0.1, 0.2], expected: 0.3 },
        { input: [1, 1], expected: null },
        { input: [1, "a"], throws: "TypeError" },
      ],
    }),
  ],
  [200, "/api/test", python(ADD, { tests: [{ args: [2, 2], expected: 3 }], checker })],
  [
    200,
    "/api/test",
    `{"language":"python","code":"${SAME}","tests":[{"args":[${"9".repeat(50)}],"expected":1e400},{"args":[${deep}],"expected":${deep}}]}`,
  ],
  [
    200,
    "/api/batch",
    {
      jobs: [
        { type: "execute", ...python("print(1)") },
        { type: "verify", ...python(ADD, { tests: "assert 1" }) },
      ],
    },
  ],
  [200, "/api/v2/runtimes"],
  [200, "/api/v2/execute", { language: "python", version: "*", files: [{ content: TURNS }] }],
  [200, "/languages"],
  [
    201,
    "/submissions?wait=true&base64_encoded=true&fields=stdout,status",
    { language_id: 71, source_code: btoa(BINARY) },
  ],
  [200, "/run_code", python("open('a', 'w').write('b'); print(1)", { fetch_files: ["a"] })],
  [
    200,
    "/mcp",
    {
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "verify_code", arguments: python(ADD, { tests: "assert add(1, 1) == 2" }) },
    },
  ],
  [400, EXECUTE, python("", { version: "1" })],
  [400, EXECUTE, python("", { limits: { timeoutMs: 30001 } })],
  [400, EXECUTE, { language: "cobol", code: "" }],
  [400, "/api/multi", { language: "python", files: [{ name: "../a.py", content: "" }] }],
  [400, "/api/test", python("def a(): pass\ndef b(): pass", { tests: [{ input: [], expected: 1 }] })],
];

test("a gateway", async (t) => {
  // The worker keeps the default limits, and must hold jobs to these.
  const flags = ["--max-timeout-ms", "30000", "--output-bytes", "1000"];
  const [cluster, alone] = await Promise.all([startCluster(t, { flags }), startStack(t, { sells: false, flags })]);
  const { stack } = cluster;

  await t.test("gives the answers of one machine, and makes every refusal itself", async () => {
    for (const [status, path, body] of [...CALLS, [200, EXECUTE, python("print('x' * 5000)")]]) {
      const [runs, headers] = [cluster.runs(), path === "/mcp" ? MCP : {}];
      const [there, here] = await Promise.all([stack, alone].map((server) => server.call(body, { path, headers })));
      assert.equal(there.status, status, there.text);
      assert.deepEqual(comparable(there), comparable(here));
      if (status === 400) assert.equal(cluster.runs(), runs);
    }
    const tasks = `/proc/${stack.server.pid}/task`;
    const children = readdirSync(tasks).map((task) => readFileSync(`${tasks}/${task}/children`, "utf8"));
    // A gateway parses source code, in helper processes, and starts nothing else.
    for (const pid of children.join("").match(/\d+/g) ?? []) {
      assert.match(readFileSync(`/proc/${pid}/cmdline`, "utf8"), /internal-analyze/);
    }
  });

  await t.test("carries a request of 32 MiB, and an answer as large", async () => {
    const code = "import sys; sys.stdout.write(sys.stdin.read())";
    const request = python(code, { stdin: "", limits: { outputBytes: 32 << 20, timeoutMs: 30000 } });
    const stdin = randomBytes(16 << 20)
      .toString("hex")
      .slice(JSON.stringify(request).length);
    const { status, body } = await stack.call({ ...request, stdin });
    assert.equal(status, 200, body.error);
    const hash = (text) => createHash("sha256").update(text).digest("hex");
    assert.equal(hash(body.stdout), hash(stdin));
  });

  await t.test("passes typed input and signals to a running job", async () => {
    const [socket, received] = [new WebSocket(`${stack.server.url.replace("http", "ws")}/api/v2/connect`), []];
    const send = (message) => socket.send(JSON.stringify(message));
    const shown = (text) => until(text, () => received.map(({ data }) => data).join("") === text);
    await once(
      socket.on("message", (text) => received.push(JSON.parse(text))),
      "open",
    );
    const content = "print('?')\nwhile True: print(len(input()))";
    send({ type: "init", language: "python", version: "*", files: [{ content }], run_timeout: 30000 });
    await shown("?\n");
    for (const length of [2, 1 << 20, 3]) send({ type: "data", stream: "stdin", data: `${"x".repeat(length)}\n` });
    await shown(`?\n2\n${1 << 20}\n3\n`);
    send({ type: "signal", signal: "SIGTERM" });
    await once(socket, "close");
    assert.equal(received.find(({ type }) => type === "exit").signal, "SIGTERM");
  });

  await t.test("streams output as it comes, and in order", async () => {
    const code = "import time\nfor n in range(300): print(n)\ntime.sleep(60)";
    const body = JSON.stringify(python(code, { limits: { timeoutMs: 30000, outputBytes: 9999 } }));
    const response = await fetch(stack.server.url + EXECUTE, {
      method: "POST",
      headers: { accept: "text/event-stream" },
      body,
    });
    let [stream, shown] = ["", ""];
    for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
      stream += piece;
      shown = [...stream.matchAll(/^event: stdout\ndata: (.*)\n/gm)].map(([, data]) => JSON.parse(data).text).join("");
      if (shown.endsWith("299\n")) break;
    }
    assert.equal(shown, Array.from({ length: 300 }, (_, n) => `${n}\n`).join(""));
    assert.doesNotMatch(stream, /event: result/);
  });
});
