// The official MCP clients, old and new, on both transports. They check each result against its output schema.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as FirstClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as FirstStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as FirstHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { BINARY, ENV, startTollbox } from "../../localnet/src/tollbox.js";
import { assertPortable, PNG, withNulls } from "./mcp-support.js";
import { DATA_DIR, needingMatplotlib, startFree, startKeyed } from "./support.js";

const server = await startFree();
const PLOTTING = await needingMatplotlib(server);
after(() => server.stop());

const INFO = { name: "test", version: "1" };
const newest = () => new Client(INFO, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
const endpoint = ({ url }) => new URL(`${url}/mcp`);
const command = (...flags) => ({ command: BINARY, args: ["mcp", "--data-dir", DATA_DIR, ...flags], env: ENV });
const ADD = { language: "Python3", code: "def add(a, b): return a + b" };

async function connect(t, client = newest(), transport = new StreamableHTTPClientTransport(endpoint(server))) {
  await client.connect(transport);
  t.after(() => client.close());
  const { tools } = await client.listTools();
  return { client, tools, call: (name, args) => client.callTool({ name, arguments: args }) };
}

/** One request with no client and no handshake. */
async function post(body, { url } = server, options = {}) {
  return fetch(`${url}/mcp`, { method: "POST", body, ...options });
}
const toolCall = (name, args) =>
  `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"${name}","arguments":${args}}}`;

const SESSION_TOOLS = [
  ["start_session"],
  ["run_cell", "code"],
  ["run_command", "command"],
  ["read_file", "path"],
  ["write_file", "content", "path"],
  ["extend_session"],
  ["end_session"],
];

const WAYS = {
  "SDK 2 over HTTP": () => [],
  "SDK 2 on stdio": () => [newest(), new StdioClientTransport(command())],
  "SDK 1 over HTTP": () => [new FirstClient(INFO), new FirstHttp(endpoint(server))],
  "SDK 1 on stdio, with --server": () => [new FirstClient(INFO), new FirstStdio(command("--server", server.url))],
};

for (const [name, way] of Object.entries(WAYS)) {
  test(`${name} lists every tool, and runs each kind of job`, async (t) => {
    const { tools, call } = await connect(t, ...way());
    assert.deepEqual(
      tools.map(({ name, inputSchema }) => [name, inputSchema.required?.toSorted()]),
      [
        ["run_code", ["code", "language"]],
        ["verify_code", ["code", "language", "tests"]],
        ["test_code", ["code", "language", "tests"]],
        ["test_project", undefined],
        ["list_languages", undefined],
        ...SESSION_TOOLS.map(([tool, ...required]) => {
          if (name.includes("HTTP") && tool !== "start_session") required.push("session");
          return [tool, required.length ? required : undefined];
        }),
      ],
    );

    assert.match(tools[0].description, /A run gets \d+ s and 512 MiB; `limits` can ask for up to 60 s and \d+ MiB\./);

    const ran = await call("run_code", { language: "bash", code: "read n; echo $((n * 2)); exit 3", stdin: "21" });
    assert.deepEqual([ran.isError, ran.structuredContent.stdout, ran.structuredContent.exitCode], [false, "42\n", 3]);
    assert.deepEqual(JSON.parse(ran.content[0].text), ran.structuredContent);

    const verified = (await call("verify_code", { ...ADD, tests: "assert add(1, 2) == 4" })).structuredContent;
    assert.deepEqual([verified.verdict, verified.reason.includes("line 1")], ["fail", true]);

    const tests = [0.3, 1].map((expected) => ({ args: [0.1, 0.2], expected }));
    const tested = (await call("test_code", { ...ADD, tests, tolerance: 1e-6 })).structuredContent;
    assert.deepEqual([tested.verdict, ...tested.results.map((it) => it.status)], ["fail", "ok", "wrong_answer"]);

    const { languages } = (await call("list_languages")).structuredContent;
    assert.ok(languages.some(({ name, verify, example }) => name === "python" && verify && !example));
    const [only] = (await call("list_languages", { language: "Node.js" })).structuredContent.languages;
    assert.deepEqual([only.name, only.example.includes("console.log")], ["javascript", true]);

    const refused = await call("run_code", { language: "pyton", code: "" });
    assert.ok(refused.isError);
    assert.match(refused.content[0].text, /^unknown_language: .*python/);
    await assert.rejects(call("run", {}), /there are run_code/);
  });
}

test("a strict model can make every call, and a route's own fields stay valid", async (t) => {
  const { tools, call } = await connect(t);
  for (const { name, inputSchema } of tools) assertPortable(inputSchema, name);
  const { inputSchema } = tools[2];
  assert.ok(!("args" in inputSchema.properties));
  const code = "import os\ndef f(a): return a and {'n': a['n'] + int(os.environ['N'])}";
  const calls = [
    { argsJson: '[{"n": 1}]', expectedJson: '{"n": 3}' },
    { argsJson: "[null]", expectedJson: "null" },
    { argsJson: "[1]", throws: "TypeError" },
  ];
  for (const job of [
    withNulls(inputSchema, { language: "python", code, envJson: '{"N": "2"}', tests: calls, limits: { cpuMs: 9000 } }),
    withNulls(inputSchema, { language: "bash", code: "cat", tests: [{ stdin: "a\nb", output: "a\nb" }] }),
    { language: "python", code, env: { N: "2" }, args: [], tests: [{ args: [{ n: 1 }], expected: { n: 3 } }] },
  ]) {
    assert.ok(new AjvJsonSchemaValidator().getValidator(inputSchema)(job).valid);
    const { structuredContent, content } = await call("test_code", job);
    assert.deepEqual([structuredContent?.verdict, structuredContent?.warnings], ["pass", undefined], content[0].text);
  }
  const refused = await call("test_code", { ...ADD, tests: [{ argsJson: "[1, 2]", expectedJson: "three" }] });
  assert.match(refused.content[0].text, /^invalid_request: `expectedJson` must be JSON text/);
});

test("`tollbox mcp` obeys the limit settings, and its tools state them", async (t) => {
  const limited = { ...command("--max-memory-mb", "300"), env: { ...ENV, TOLLBOX_TIMEOUT_MS: "7500" } };
  const { tools, call } = await connect(t, newest(), new StdioClientTransport(limited));
  assert.match(tools[0].description, /A run gets 7\.5 s and 300 MiB; `limits` can ask for up to 60 s and 300 MiB\./);
  assert.match(tools[3].description, /A run gets 60 s/);
  const refused = await call("run_code", { ...ADD, limits: { memoryMb: 301 } });
  assert.match(refused.content[0].text, /from 1 to 300,/);
});

test("output schemas take a challenge but not just anything", async (t) => {
  const { tools } = await connect(t);
  const fits = (value) => new AjvJsonSchemaValidator().getValidator(tools[0].outputSchema)(value).valid;
  assert.deepEqual([{ x402Version: 2, accepts: [] }, { stdout: "" }].map(fits), [true, false]);
});

test("a plot comes back as an image", PLOTTING, async (t) => {
  const { tools, call } = await connect(t);
  assert.match(tools[0].description, /Libraries for python: .*matplotlib/);
  const code = "import matplotlib.pyplot as plt\nplt.plot([1, 4, 9])\nplt.show()";
  const { content } = await call("run_code", { language: "python", code, limits: { timeoutMs: 50_000 } });
  assert.deepEqual(
    [content[1].type, content[1].mimeType, content[1].data.slice(0, 8)],
    ["image", "image/png", "iVBORw0K"],
  );
});

test("a file is an image only if its bytes are, and no base64 is left in the text", async (t) => {
  const { call } = await connect(t);
  const code = `echo ${PNG} | base64 -d > a.png; printf '\\0\\1' > 'b c.png'; echo hi > d.txt`;
  const { content, structuredContent } = await call("run_code", {
    language: "bash",
    code,
    artifacts: ["*.png", "*.txt"],
  });
  assert.deepEqual(content.slice(1), [
    { type: "image", mimeType: "image/png", data: PNG },
    { type: "resource", resource: { uri: "artifact:///b%20c.png", mimeType: "image/png", blob: "AAE=" } },
  ]);
  assert.deepEqual(
    structuredContent.artifacts.map((file) => file.content),
    [undefined, undefined, "hi\n"],
  );
});

test("long output is cut for a model, unless it asks for more", async (t) => {
  const { call } = await connect(t);
  const job = { language: "python", code: "print('a' + 'é' * 50_000 + 'z')" };
  const cut = (await call("run_code", job)).structuredContent;
  assert.match(cut.stdout, /^aé{4000,4100}\n\[\d+ bytes cut; set limits.outputBytes to see more\]\né{4000,4100}z\n$/);
  const whole = (await call("run_code", { ...job, limits: { outputBytes: 200_000 } })).structuredContent;
  assert.deepEqual([cut.truncated, whole.truncated, whole.stdout.length], [true, false, 50_003]);
});

test("a text file that was asked for comes back whole", async (t) => {
  const { call } = await connect(t);
  const job = { language: "bash", code: "printf %60000s > a.txt", artifacts: ["a.txt"] };
  const { artifacts, truncated } = (await call("run_code", job)).structuredContent;
  assert.deepEqual([artifacts[0].content, truncated], [" ".repeat(60_000), false]);
});

test("a call needs no session, and its integers stay exact", async () => {
  const big = 2n ** 70n;
  const tests = `[{"args": [${big}, 1], "expected": ${big + 1n}}, {"args": [${big}, 1], "expected": ${big}}]`;
  const response = await post(toolCall("test_code", `{"language": "py", "code": "${ADD.code}", "tests": ${tests}}`));
  const text = await response.text();
  assert.deepEqual([response.headers.get("mcp-session-id"), text.includes(`"actual":${big + 1n}`)], [null, true]);
  assert.equal(JSON.parse(text).result.structuredContent.passed, 1);
});

test("a bad message is refused, and never logged", async () => {
  for (const body of [
    "",
    "SECRET",
    "[]",
    toolCall("run_code", '"SECRET"'),
    '{"jsonrpc":"2.0","id":1,"method":"SECRET","params":{"a":"SECRET"}}',
  ]) {
    const response = await post(body);
    assert.ok(response.status < 500, body);
    assert.doesNotMatch(await response.text(), /"result"/);
  }
  assert.equal((await fetch(endpoint(server))).status, 405);
  assert.doesNotMatch(server.output(), /SECRET/);
});

test("the operator's host name is answered, and a stranger's is not", async (t) => {
  const proxied = await startTollbox(["--data-dir", DATA_DIR, "--public-url", "https://run.example"]);
  t.after(() => proxied.stop());
  async function status(headers) {
    const sent = request(endpoint(proxied), { method: "POST", headers }).end(toolCall("list_languages", "{}"));
    return (await once(sent, "response"))[0].resume().statusCode;
  }
  const callers = [{ host: "run.example" }, { host: "other.example" }, { origin: "https://other.example" }];
  assert.deepEqual(await Promise.all(callers.map(status)), [200, 403, 403]);
});

test("a caller who hangs up frees the slot", async (t) => {
  const small = await startTollbox(["--data-dir", DATA_DIR, "--slots", "1", "--queue", "0"]);
  t.after(() => small.stop());
  const run = (code, signal) =>
    post(toolCall("run_code", JSON.stringify({ language: "bash", code, limits: { timeoutMs: 60_000 } })), small, {
      signal,
    });
  const isBusy = async (...args) => (await (await run(...args)).json()).result.isError;
  const caller = new AbortController();
  const sleeping = (async () => {
    while (await isBusy("sleep 60", caller.signal));
  })();
  while (!(await isBusy("true"))) await sleep(50);
  caller.abort();
  await assert.rejects(sleeping);
  for (const deadline = Date.now() + 30_000; await isBusy("true"); await sleep(50)) assert.ok(Date.now() < deadline);
});

test("a key pays each route's price, in a header, in the URL or through stdio", async (t) => {
  const keyed = await startKeyed(t, "0.30");
  const http = (url, options) => connect(t, newest(), new StreamableHTTPClientTransport(url, options));
  const job = { ...ADD, tests: "assert add(1, 2) == 3" };

  const stranger = await http(endpoint(keyed));
  assert.match(stranger.tools[1].description, /costs \$0\.03/);
  assert.match((await stranger.call("verify_code", job)).content[0].text, /^unauthorized: /);
  assert.equal((await stranger.call("list_languages")).isError, false);

  const inHeader = await http(endpoint(keyed), { requestInit: { headers: { authorization: `Bearer ${keyed.key}` } } });
  assert.equal((await inHeader.call("verify_code", job)).structuredContent.verdict, "pass");
  assert.ok((await inHeader.call("verify_code", ADD)).isError);
  assert.equal(keyed.balance(), "0.27");

  const inUrl = await http(new URL(`${keyed.url}/key/${keyed.key}/mcp`));
  assert.equal((await inUrl.call("run_code", ADD)).isError, false);
  assert.equal(keyed.balance(), "0.17");

  const relay = await connect(
    t,
    newest(),
    new StdioClientTransport(command("--server", keyed.url, "--api-key", keyed.key)),
  );
  assert.equal((await relay.call("test_code", { ...ADD, tests: [{ args: [1, 2], expected: 3 }] })).isError, false);
  assert.match((await relay.call("run_code", ADD)).content[0].text, /^insufficient_credit: /);
  assert.equal(keyed.balance(), "0.02");
});
