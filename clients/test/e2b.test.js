// E2B's JavaScript SDKs, always given the local server: their default is a hosted one.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";
import { Sandbox as Interpreter } from "@e2b/code-interpreter";
import { AuthenticationError, CommandExitError, NotFoundError, Sandbox, TimeoutError } from "e2b";
import { startFree, startKeyed } from "./support.js";

const [free, keyed] = await Promise.all([startFree(), startKeyed({ after }, "1")]);
after(() => free.stop());

function pointAt({ url, key = `e2b_${"0".repeat(40)}` }) {
  for (const name of Object.keys(process.env)) if (name.startsWith("E2B_")) delete process.env[name];
  Object.assign(process.env, { E2B_API_URL: url, E2B_SANDBOX_URL: url, E2B_DOMAIN: "localhost", E2B_API_KEY: key });
}

test("commands, terminals, files and watchers, on a key", { timeout: 120_000 }, async () => {
  pointAt(keyed);
  await assert.rejects(Sandbox.create({ apiKey: `e2b_${"0".repeat(40)}` }), AuthenticationError);
  const sandbox = await Sandbox.create({ envs: { GREETING: "hello" } });
  const { commands, files, pty, sandboxId } = sandbox;
  assert.equal(keyed.balance(), "0.95");

  assert.equal((await commands.run("echo $GREETING")).stdout, "hello\n");
  await assert.rejects(commands.run("exit 3"), (error) => error instanceof CommandExitError && error.exitCode === 3);
  const reader = await commands.run("head -1", { background: true, stdin: true });
  await commands.sendStdin(reader.pid, "é\n");
  assert.equal((await reader.wait()).stdout, "é\n");

  let screen = "";
  const terminal = await pty.create({ rows: 30, cols: 100, onData: (bytes) => (screen += Buffer.from(bytes)) });
  await pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  await terminal.wait();
  assert.match(screen, /30 100/);

  let report;
  const [event, content] = [new Promise((resolve) => (report = resolve)), randomBytes(1 << 20)];
  await files.makeDir("in");
  const watcher = await files.watchDir("in", report);
  await files.write("in/a b.bin", new Blob([content]));
  assert.equal((await event).name, "a b.bin");
  await watcher.stop();
  await assert.rejects(files.read("missing"), NotFoundError);

  await sandbox.pause();
  const [listed] = await Sandbox.list().nextItems();
  assert.deepEqual([listed.sandboxId, listed.state], [sandboxId, "paused"]);
  const resumed = await Sandbox.connect(sandboxId);
  assert.ok(content.equals(await resumed.files.read("in/a b.bin", { format: "bytes" })));
  await sandbox.kill();
  assert.deepEqual([await sandbox.isRunning(), keyed.balance()], [false, "0.99"]);
});

test("cells, on a free server", { timeout: 120_000 }, async () => {
  pointAt(free);
  const [sandbox, lines] = [await Interpreter.create(), []];
  const failed = await sandbox.runCode("x = 6; print('set'); 1 / 0", { onStdout: ({ line }) => lines.push(line) });
  assert.deepEqual([lines, failed.error.name], [["set\n"], "ZeroDivisionError"]);
  await assert.rejects(sandbox.runCode("import time; time.sleep(600)", { timeoutMs: 300 }), TimeoutError);
  assert.deepEqual((await sandbox.runCode("{'answer': x * 7}")).results[0].json, { answer: 42 });

  const context = await sandbox.createCodeContext({ language: "javascript" });
  await sandbox.runCode("const y = await Promise.resolve(20)", { context });
  assert.equal((await sandbox.runCode("y + 1", { context })).text, "21");
  await sandbox.restartCodeContext(context);
  assert.equal((await sandbox.runCode("y", { context })).error.name, "ReferenceError");
  await sandbox.kill();
});
