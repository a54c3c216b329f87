// The session tools, through the official MCP clients.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as FirstClient } from "@modelcontextprotocol/sdk/client/index.js";
import { BINARY, ENV } from "../../localnet/src/tollbox.js";
import { assertPortable, PNG, withNulls } from "./mcp-support.js";
import { DATA_DIR, needingMatplotlib, startFree, startKeyed } from "./support.js";

const server = await startFree();
const PLOTTING = await needingMatplotlib(server);
after(() => server.stop());

const INFO = { name: "test", version: "1" };
const stdio = (flags, env) =>
  new StdioClientTransport({
    command: BINARY,
    args: ["mcp", "--log-level", "warn", "--data-dir", DATA_DIR, ...flags],
    env: { ...ENV, ...env },
  });
const http = ({ url }, key) => new StreamableHTTPClientTransport(new URL(`${url}${key ? `/key/${key}` : ""}/mcp`));

/** Its calls are those of a strict model, and name the last session that it started if the tool asks for one. */
async function connect(t, transport, client = new Client(INFO)) {
  await client.connect(transport);
  t.after(() => client.close());
  const { tools } = await client.listTools();
  let session;
  async function call(name, args) {
    const { inputSchema } = tools.find((tool) => tool.name === name);
    const result = await client.callTool({ name, arguments: withNulls(inputSchema, { session, ...args }) });
    if (name === "start_session") session = result.structuredContent?.id;
    return result;
  }
  async function data(name, args) {
    const { isError, content, structuredContent } = await call(name, args);
    assert.ok(!isError && !structuredContent.warnings, content[0].text);
    return structuredContent;
  }
  async function refuses(name, args, words) {
    const { isError, content } = await call(name, args);
    assert.ok(isError, content[0].text);
    assert.match(content[0].text, words);
  }
  const shell = async (command) => (await data("run_command", { command })).stdout;
  return { client, tools, call, data, refuses, shell };
}

function temporary(t) {
  const folder = fs.mkdtempSync(join(tmpdir(), "tollbox-test-"));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

async function useSession({ tools, call, data, refuses, shell }) {
  for (const { name, inputSchema } of tools.filter((tool) => Object.keys(tool.inputSchema.properties).length)) {
    assertPortable(inputSchema, name);
  }
  assert.equal((await data("write_file", { path: "a b/é?.txt", content: "6\n" })).size, 2);
  await data("run_cell", { code: "x = int(open('a b/é?.txt').read())" });
  assert.equal((await data("run_cell", { code: "1 / 0" })).error.name, "ZeroDivisionError");
  assert.equal((await data("run_cell", { code: "x * 7" })).value, "42");
  const failed = await data("run_command", { command: "cat a*/*; echo $N; exit 3", envJson: '{"N": "7"}' });
  assert.deepEqual([failed.stdout, failed.exitCode], ["6\n7\n", 3]);

  assert.deepEqual(await data("read_file", { path: "/home/user/a b/é?.txt" }), { content: "6\n", truncated: false });
  assert.deepEqual((await data("read_file", { path: "a b" })).entries, [{ name: "é?.txt", type: "file", size: 2 }]);
  assert.ok((await data("read_file", { path: ".." })).entries.some(({ name }) => name === "user"));
  await shell(`echo ${PNG} | base64 -d > image`);
  const { content } = await call("read_file", { path: "image" });
  assert.deepEqual(content[1], { type: "image", mimeType: "image/png", data: PNG });
  await refuses("read_file", { path: "missing" }, /^not_found: /);
}

async function useWorkspace({ data, shell }, workspace) {
  const content = randomBytes(700_000);
  fs.mkdirSync(join(workspace, "in/deep"), { recursive: true });
  fs.writeFileSync(join(workspace, "in/deep/a.bin"), content);
  fs.writeFileSync(join(workspace, "in/empty"), "");
  assert.deepEqual(await data("copy_to_session", { path: "in" }), { to: "in", files: 2, bytes: content.length });
  await data("copy_from_session", { path: "in", to: "out/copy" });
  assert.ok(fs.readFileSync(join(workspace, "out/copy/deep/a.bin")).equals(content));

  await data("copy_to_session", { path: join(fs.realpathSync(workspace), "in/empty"), to: "/tmp/" });
  await shell("test -f /tmp/empty && echo filled > /tmp/empty");
  fs.chmodSync(join(workspace, "in/empty"), 0o600);
  await data("copy_from_session", { path: "/tmp/empty", to: "in/" });
  const replaced = join(workspace, "in/empty");
  assert.deepEqual([fs.readFileSync(replaced, "utf8"), fs.statSync(replaced).mode & 0o777], ["filled\n", 0o600]);
}

test("over HTTP, each call names its session", async (t) => {
  const agent = await connect(t, http(server));
  const { data, refuses, shell, call } = agent;
  await refuses("run_cell", { code: "1" }, /`session` must be the `id`/);
  const { id, expiresAt } = await data("start_session", { ttlSeconds: 200 });
  await useSession(agent);
  await refuses("end_session", { session: `${id}/files/image` }, /^invalid_request: /);
  assert.equal(Date.parse((await data("extend_session", { ttlSeconds: 9 })).expiresAt) - Date.parse(expiresAt), 9000);

  await t.test("what is long is cut, and says so", async () => {
    const command = "yes é | head -20000 | tr -d '\\n' | tee long";
    const cut = await data("run_command", { command });
    const whole = await data("run_command", { command, limits: { outputBytes: 50_000 } });
    assert.deepEqual([cut.truncated, cut.stdout.includes("bytes cut"), whole.stdout.length], [true, true, 20_000]);
    assert.deepEqual(await data("read_file", { path: "long" }), { content: "é".repeat(8192), truncated: true });
    assert.deepEqual(await data("read_file", { path: "long", maxBytes: 5 }), { content: "éé", truncated: true });
    await shell("mkdir many; touch many/{1..999}");
    const { entries, count, truncated } = await data("read_file", { path: "many" });
    assert.deepEqual([entries.length < count, count, truncated], [true, 999, true]);
    await shell("truncate -s 100M sparse");
    await refuses("read_file", { path: "sparse" }, /neither text nor an image/);
  });
  await t.test("a plot is an image", PLOTTING, async () => {
    const { content } = await call("run_cell", { code: "import matplotlib.pyplot as plt\nplt.plot([1, 4]);" });
    assert.deepEqual([content[1].mimeType, content[1].data.slice(0, 8)], ["image/png", "iVBORw0K"]);
    assert.doesNotMatch(content[0].text, /iVBORw0K/);
  });

  await data("end_session");
  await refuses("run_cell", { code: "x" }, /^session_not_found: /);
});

test("a session is its key's alone", async (t) => {
  const [owner, stranger] = await Promise.all(["a", "b"].map((key) => connect(t, http(server, key))));
  const { id: session } = await owner.data("start_session");
  for (const name of ["run_command", "read_file", "write_file", "extend_session", "end_session"]) {
    await stranger.refuses(name, { session, command: "true", path: "a", content: "" }, /^session_not_found: /);
  }
  assert.equal(await owner.shell("echo mine"), "mine\n");
  await owner.data("end_session");
});

test("on the local sandbox", async (t) => {
  const [outside, stores] = [temporary(t), temporary(t)];
  const [workspace, canary] = [join(outside, "workspace"), join(outside, "canary")];
  fs.mkdirSync(workspace);
  fs.writeFileSync(canary, "canary");
  const transport = stdio(["--workspace", workspace, "--max-copy-mb", "1"], { TMPDIR: stores });
  const agent = await connect(t, transport);
  const { data, refuses, shell } = agent;
  await t.test("a session starts by itself", () => useSession(agent));
  await t.test("files are copied in and out", () => useWorkspace(agent, workspace));

  await t.test("no path leaves the workspace", async () => {
    fs.mkdirSync(join(workspace, "links/.git"), { recursive: true });
    fs.writeFileSync(join(workspace, "links/plain"), "plain");
    for (const [name, target] of Object.entries({ file: canary, up: "../..", near: "plain" })) {
      fs.symlinkSync(target, join(workspace, "links", name));
    }
    execFileSync("mkfifo", [join(workspace, "links/pipe")]);
    for (const path of ["../canary", canary, `${workspace}/../canary`, "links/file", "links/up/canary"]) {
      await refuses("copy_to_session", { path, to: "stolen" }, /must stay within the workspace/);
      await refuses("copy_from_session", { path: "image", to: path }, /within the workspace|link/);
    }
    for (const to of ["../new/a", join(outside, "new/a"), "links/up/new/a", "links/.git/config"]) {
      await refuses("copy_from_session", { path: "image", to }, /within the workspace|link|\.git/);
    }
    await refuses("copy_to_session", { path: "links/pipe" }, /neither a file nor a folder/);
    assert.equal((await data("copy_to_session", { path: "links/near", to: "near" })).bytes, 5);
    const { files, skipped } = await data("copy_to_session", { path: "links" });
    assert.deepEqual([files, skipped], [1, [".git", "file", "near", "pipe", "up"].map((name) => `links/${name}`)]);

    await shell(`mkdir -p odd/.git; cd odd; touch .git/config ok; ln -s . loop; ln -s ${canary} link; mkfifo pipe`);
    assert.equal((await data("copy_from_session", { path: "odd" })).skippedCount, 4);
    assert.deepEqual(fs.readdirSync(join(workspace, "odd")), ["ok"]);
    assert.deepEqual([fs.readdirSync(outside), fs.readFileSync(canary, "utf8")], [["canary", "workspace"], "canary"]);
  });

  await t.test("a copy that fails leaves the old file", async () => {
    await shell("head -c 2M /dev/zero > large");
    await refuses("copy_from_session", { path: "large", to: "in/empty" }, /limited to 1 MiB/);
    assert.equal(fs.readFileSync(join(workspace, "in/empty"), "utf8"), "filled\n");
    assert.deepEqual(fs.readdirSync(join(workspace, "in")), ["deep", "empty"]);
    await refuses("copy_to_session", { path: "." }, /limited to 1 MiB/);
  });

  await t.test("a session that has expired is replaced, and the model is told", async () => {
    const { expiresAt } = await data("start_session", { ttlSeconds: 1, envJson: '{"N": "7"}' });
    await sleep(Date.parse(expiresAt) - Date.now() + 10);
    const { content, structuredContent } = await agent.call("run_command", { command: "echo $N" });
    assert.match(content.at(-1).text, /^The session has ended.*expired.*ran in a new one/);
    assert.equal(structuredContent.stdout, "7\n");
  });

  assert.equal(fs.readdirSync(stores).length, 1);
  await agent.client.close();
  assert.deepEqual(fs.readdirSync(stores), []);
});

test("through --server a key pays, and gets its minutes back when the command ends", async (t) => {
  const [keyed, workspace] = [await startKeyed(t, "1.00"), temporary(t)];
  const flags = ["--server", keyed.url, "--api-key", keyed.key, "--workspace", workspace];
  const agent = await connect(t, stdio(flags), new FirstClient(INFO));
  await useSession(agent);
  await useWorkspace(agent, workspace);
  assert.equal(keyed.balance(), "0.85");
  await agent.client.close();
  assert.equal(keyed.balance(), "0.99");

  const transport = stdio([...flags, "--session-ttl", "2m"]);
  const signalled = await connect(t, transport);
  await signalled.shell("true");
  await signalled.data("start_session");
  assert.equal(keyed.balance(), "0.96");
  process.kill(transport.pid);
  await new Promise((resolve) => (signalled.client.onclose = resolve));
  assert.equal(keyed.balance(), "0.97");
});
