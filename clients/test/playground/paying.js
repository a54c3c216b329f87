import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { startKeyed } from "../support.js";
import { becomes, inBrowsers, isInView, startProxy } from "./browsers.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

inBrowsers(
  "no call is charged twice, or at a price that was not shown",
  async (open, t) => {
    const [keyed, dearer] = await Promise.all([startKeyed(t, "1.00"), startKeyed(t, "1.00", ["--price=execute=0.25"])]);
    const proxy = await startProxy(t, keyed);
    const { page, texts, finished, run } = await open(proxy.url);
    const key = page.getByLabel("API key");
    await key.fill("wrong");
    assert.deepEqual([await texts("#price"), await run()], [["$0.10"], "Enter an API key that has credit"]);
    await becomes(() => isInView(page, "#key-error"), true);

    await key.fill(` ${keyed.key} `);
    await page.dblclick("#go", { delay: 100 });
    assert.equal(await finished(), "Finished");
    await becomes(() => texts("#balance"), ["$0.90 left"]);

    proxy.fails = ({ method }) => method === "POST";
    assert.equal(await run(), "No answer from the server");
    assert.match((await texts(".banner p"))[0], /504.*may have been charged/);
    proxy.fails = () => false;
    assert.deepEqual([await run(), await texts(".output"), keyed.balance()], ["Finished", ["144\n"], "0.80"]);
    assert.deepEqual([await run(), keyed.balance()], ["Finished", "0.70"]);

    proxy.target = dearer;
    await key.fill(dearer.key);
    assert.deepEqual([await run(), await texts("#price"), dearer.balance()], ["Not run", ["$0.25"], "1.00"]);
    assert.deepEqual([await run(), dearer.balance()], ["Finished", "0.75"]);
    assert.ok(!(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).includes(dearer.key));
  },
  { viewport: { width: 340, height: 500 } },
);

inBrowsers("the request is written as code that works", async (open, t) => {
  const keyed = await startKeyed(t, "1.00");
  const { page, code, input, snippet, choose } = await open(keyed.url);
  await page.getByLabel("API key").fill(keyed.key);
  await choose("Test");
  const text = JSON.stringify('it\'s "$(id)" `id` ${x} \\n é/\n');
  await code.fill(`def f(*all): return repr([${text}, True, None, 2 ** 70, 2.0]) == repr(list(all))`);
  await input.fill(`[{"args": [${text.replace("/", "\\/")}, true, null, ${2n ** 70n}, 2.0], "expected": true}]`);
  // As `tsx` does in a project that `npm init` made.
  const esbuild = here("../../node_modules/.bin/esbuild");
  const asCommonJs = (input) => execFileSync(esbuild, ["--loader=ts", "--format=cjs"], { input, encoding: "utf8" });
  for (const [name, [program, flag, translate = String]] of Object.entries({
    curl: ["sh", "-c"],
    Python: [here("../../.venv/bin/python"), "-c"],
    TypeScript: [process.execPath, "-e", asCommonJs],
  })) {
    await choose(name);
    const [source, env] = [await snippet.text(), { PATH: process.env.PATH, TOLLBOX_API_KEY: keyed.key }];
    const { stdout } = await promisify(execFile)(program, [flag, translate(source)], { env });
    assert.deepEqual([JSON.parse(stdout).success, source.includes(keyed.key)], [true, false], stdout);
  }
});
