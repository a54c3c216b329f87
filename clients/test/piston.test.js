// npm's piston-client, always given the local server: its default is a hosted one.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import piston from "piston-client";
import { startKeyed } from "./support.js";

const server = await startKeyed({ after }, "10");
const client = piston({ server: `${server.url}/key/${server.key}` });

test("it finds a language among the runtimes, and runs it with its own defaults", async () => {
  const { language, run } = await client.execute("python", "import sys; print(sys.argv[1:])");
  assert.deepEqual([language, run.output, run.code], ["python", "['1', '2', '3']\n", 0]);
  assert.equal((await client.execute("javascript", "console.log(6 * 7)")).run.stdout, "42\n");
});

test("it compiles an unnamed file under Piston's name for the language", async () => {
  const code = "#include <cstdio>\nint main() { return std::getchar(); }";
  const { compile, run } = await client.execute("c++", code, { stdin: "*", compileTimeout: 60_000 });
  assert.deepEqual([compile.code, run.code, run.status], [0, 42, "RE"]);
});

test("it runs several files on a pinned version that is not installed", async () => {
  const files = [
    { name: "app.py", content: "import util" },
    { name: "util.py", content: "print('imported')" },
  ];
  assert.equal((await client.execute({ language: "py", version: "3.5.10", files })).run.stdout, "imported\n");
});

test("it gets an error's message", async () => {
  assert.equal((await client.execute("nothing", "", { version: "*" })).message, "nothing-* runtime is unknown");
  assert.match((await piston({ server: server.url }).execute("python", "1")).message, /needs an API key/);
});
