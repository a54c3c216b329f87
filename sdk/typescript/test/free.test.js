import assert from "node:assert/strict";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { Client } from "tollbox";
import { lossy } from "./network.js";

process.env.TOLLBOX_CONFIG = "/dev/null";
const installed = resolve(import.meta.dirname, "../../..", process.env.TEST_DATA_DIR ?? "target/tmp/data");
const dataDir = mkdtempSync(join(tmpdir(), "tollbox-sdk-"));
for (const name of ["cache", "toolchains"]) symlinkSync(join(installed, name), join(dataDir, name));
const box = await Client.local({ dataDir });
after(() => box.close().then(() => rmSync(dataDir, { recursive: true })));

const ADD = { language: "python", code: "def add(a, b): return a + b" };

test("each kind of job, alone and in a batch", async () => {
  assert.equal((await box.execute({ language: "Python3", code: "print(input())", stdin: "é\n" })).stdout, "é\n");
  assert.equal((await box.verify({ ...ADD, tests: "assert add(1, 2) == 3" })).verdict, "pass");
  assert.equal((await box.check({ language: "python", code: "def" })).status, "compile_error");
  const files = { "main.py": "print(sum(open('a', 'rb').read()))", a: new Uint8Array(100_001).fill(255) };
  assert.equal((await box.multi({ language: "python", files })).stdout, `${255 * 100_001}\n`);
  assert.equal((await box.project({ files: { "test_a.py": "def test_a(): assert 0" } })).failed, 1);
  const value = { files: { a: 1 } };
  const [run, tested] = await box.batch([
    { type: "multi", language: "bash", files: { "main.sh": "echo 1" } },
    { type: "test", language: "python", code: "def f(it): return it", tests: [{ args: [value], expected: value }] },
  ]);
  assert.deepEqual([run.stdout, tested.results[0].actual], ["1\n", value]);
});

test("output is streamed, and shown once though the stream breaks", async () => {
  const job = { language: "python", code: "import sys; print('é\\n\\nevent: result'); sys.exit('b')" };
  const shown = { stdout: "", stderr: "" };
  const onOutput = (stream, text) => (shown[stream] += text);
  const { stdout, stderr } = await box.execute(job, { onOutput });
  assert.deepEqual([shown, stdout], [{ stdout, stderr }, "é\n\nevent: result\n"]);

  const cut = new Response('event: stdout\ndata: {"text":"é"}\n\n', {
    headers: { "content-type": "text/event-stream" },
  });
  shown.stdout = "";
  const again = await new Client({ url: box.url, fetch: lossy([cut]) }).execute(job, { onOutput });
  assert.deepEqual([shown.stdout, again.stdout], ["é", stdout]);
});

test("a stored problem", async () => {
  const { id } = await box.storeProblem({ tests: [2, 3].map((n) => ({ stdin: `${n}`, expected: `${n * n}` })) });
  assert.equal((await box.test({ language: "python", code: "print(int(input()) * 2)", problem: id })).passed, 1);
  assert.deepEqual((await box.shareProblem(id, ["*"])).submitters, (await box.problem(id)).submitters);
  assert.equal((await box.problems()).length, 1);
  await box.deleteProblem(id);
  assert.deepEqual(await box.problems(), []);
});

test("a session keeps variables and files, and runs no cell twice", async () => {
  const session = await box.session({ ttlSeconds: 60 });
  await session.run("x = 6");
  assert.equal((await session.run("print(x * 7)")).stdout, "42\n");
  await session.write("a b/é?#%", Uint8Array.of(255));
  assert.deepEqual([await session.read("a b/é?#%"), (await session.listdir("a b")).length], [Uint8Array.of(255), 1]);
  const flaky = new Client({ url: box.url, apiKey: "local", fetch: lossy([new TypeError("fetch failed")]) }).attach(
    session.id,
  );
  await assert.rejects(flaky.exec("echo once >> log"), { code: "connection" });
  await session.pause();
  await session.resume();
  const copy = await box.session({ snapshot: await session.snapshot() });
  assert.equal((await copy.exec("cat log")).stdout, "once\n");
  await Promise.all([session.delete(), copy.delete()]);
  await session.delete();
  assert.deepEqual([await box.sessions(), (await box.snapshots()).length], [[], 1]);
});

test("errors name their cause", async () => {
  await assert.rejects(box.execute({ language: "pyhton", code: "1" }), { status: 400, message: /pyhton/ });
  await assert.rejects(box.test({ ...ADD, tests: [{ args: [1, 2], expected: NaN }] }), /JSON has no NaN/);
  await assert.rejects(new Client({ url: box.url, fetch: lossy([new Response("<html>")]) }).languages(), {
    code: "bad_answer",
  });
  await assert.rejects(Client.local({ slots: "many" }), { code: "local_server", message: /--slots/ });
  const signal = AbortSignal.timeout(100);
  await assert.rejects(box.execute({ language: "bash", code: "sleep 9" }, { signal }), { name: "TimeoutError" });
});
