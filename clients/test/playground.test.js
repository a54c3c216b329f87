// The playground, in headless Chromium: $CHROMIUM, else the one on PATH.
/* global document, getComputedStyle, innerWidth */
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { differences } from "../../crates/server/src/playground/page/diff.js";
import { GRAMMARS } from "../../crates/server/src/playground/page/grammars.js";
import { highlight } from "../../crates/server/src/playground/page/highlight.js";
import { samplesOf } from "../../crates/server/src/playground/page/samples.js";
import { languagesOf, needingMatplotlib, startFree, startKeyed } from "./support.js";

const server = await startFree();
const PLOTTING = await needingMatplotlib(server);
const browser = await chromium.launch({
  executablePath:
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
after(() => Promise.all([browser.close(), server.stop()]));

/** Opens the page. The test fails on a script error, a breach of the page's policy, or a request to elsewhere. */
async function open(t, { url } = server, options = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page.setDefaultTimeout(90_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (line) => line.type() === "error" && !/status of 40[012]/.test(line.text()) && faults.push(line.text()),
  );
  page.on(
    "request",
    (request) => request.url().startsWith(url) || request.url().startsWith("data:") || faults.push(request.url()),
  );
  t.after(() => page.close().then(() => assert.deepEqual(faults, [])));
  await page.goto(url);
  await page.locator("#go:enabled").waitFor();
  const [code, input] = ["#code", "#input"].map((id) => page.locator(`${id} textarea`));
  const texts = (selector) => page.locator(selector).allTextContents();
  const choose = (name) => page.getByRole("radio", { name, exact: true }).check();
  async function finished() {
    await page.locator(".banner:not(.busy)").waitFor();
    return page.locator(".banner strong").textContent();
  }
  return { page, code, input, texts, choose, finished, run: () => page.click("#go").then(finished) };
}

test("/ is a page with a strict policy for a browser, and JSON for any other client", async () => {
  const html = await fetch(server.url, { headers: { accept: "text/html,*/*;q=0.8" } });
  assert.match(html.headers.get("content-security-policy"), /^default-src 'none'(?!.*(unsafe|http|\*))/);
  const other = await fetch(server.url);
  assert.match((await other.json()).message, /^tollbox \d.*\/llms\.txt/);
  assert.deepEqual(
    [html, other].map(({ headers }) => /accept/i.test(headers.get("vary"))),
    [true, true],
  );
});

test("it offers the installed languages, runs their examples, and keeps drafts", async (t) => {
  const { page, code, texts, run } = await open(t);
  const languages = await languagesOf(server);
  assert.deepEqual((await texts("#language option")).sort(), languages.map(({ title }) => title).sort());
  assert.deepEqual([await run(), await texts(".output")], ["Finished", ["144\n"]]);
  await code.fill("print('mine')");

  await page.selectOption("#language", "c");
  assert.equal(await code.inputValue(), languages.find(({ name }) => name === "c").example);
  await code.fill("int main(void) { oops }");
  assert.equal(await run(), "Does not compile");
  assert.match((await texts(".stderr"))[0], /oops/);

  await page.selectOption("#language", "perl");
  assert.ok(await page.getByRole("radio", { name: "Verify" }).isDisabled());
  await page.reload();
  await page.locator("#go:enabled").waitFor();
  assert.equal(await page.inputValue("#language"), "perl");
  await page.selectOption("#language", "python");
  assert.equal(await code.inputValue(), "print('mine')");
  await page.selectOption("#sample", "Square a number");
  await code.press("Control+z");
  assert.equal(await code.inputValue(), "print('mine')");
});

test("the editor indents, pairs, comments, colours, numbers and undoes", async (t) => {
  const { page, code, texts } = await open(t);
  const { keyboard } = page;
  const shows = async (text) =>
    assert.deepEqual([await code.inputValue(), await texts("#code .lines > div")], [text, text.split("\n")]);
  await code.fill("");
  await keyboard.type("def f(x):\nreturn [1, 'if']  # 2\n");
  await keyboard.press("Backspace");
  await keyboard.type("f(3)");
  const typed = "def f(x):\n    return [1, 'if']  # 2\nf(3)";
  await shows(typed);
  assert.deepEqual(
    await Promise.all(["keyword", "string", "number", "comment", "call"].map((kind) => texts(`#code .${kind}`))),
    [["def", "return"], ["'if'"], ["1", "3"], ["# 2"], ["f", "f"]],
  );

  await keyboard.press("Control+a");
  await keyboard.press("Tab");
  const indented = typed.replace(/^/gm, "    ");
  await shows(indented);
  await keyboard.press("Control+/");
  await shows(typed.replace(/^/gm, "    # "));
  for (const [keys, text] of [
    ["Control+z", indented],
    ["Control+z", typed],
    ["Control+Shift+z", indented],
  ]) {
    await keyboard.press(keys);
    await shows(text);
  }
  await keyboard.press("Control+a");
  await keyboard.press("Shift+Tab");
  await shows(typed);

  await keyboard.press("Escape");
  await keyboard.press("Tab");
  assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), "Standard input");

  await page.selectOption("#language", "javascript");
  await code.fill("");
  await keyboard.type("if (a) {\nb();");
  await shows("if (a) {\n  b();\n}");

  // The coloured copy wraps as the text does, and the caret's line stays in view.
  await code.fill(`${"\tconst é = `a long line`; ".repeat(20)}\n`.repeat(40) + "end");
  const [area, copy] = await page.evaluate(() =>
    ["textarea", ".lines"].map((part) => document.querySelector(`#code ${part}`).scrollHeight),
  );
  assert.equal(area, copy + 20);
  assert.equal(await code.evaluate((area) => ((area.style.height = 0), area.scrollHeight)), copy + 20);
  const [line, editor] = await Promise.all(["#code .current", "#code"].map((part) => page.locator(part).boundingBox()));
  assert.ok(line.y > editor.y && line.y + line.height <= editor.y + editor.height);
});

test("output streams in, can be stopped, and is only ever text", async (t) => {
  const { page, code, texts, finished, run } = await open(t);
  await code.fill("import time\nprint('early', flush=True)\ntime.sleep(9)");
  await code.press("Control+Enter");
  await page.locator(".busy + .output", { hasText: "early" }).waitFor();
  await page.getByRole("button", { name: "Stop" }).click();
  assert.deepEqual([await finished(), await texts(".output")], ["Stopped", ["early\n"]]);

  const markup = "<img src=x onerror=alert(1)><b>&amp;</b>";
  await code.fill(`print("${markup}")\nraise SystemExit("${markup}")`);
  assert.equal(await run(), "Runtime error");
  assert.deepEqual(await Promise.all([".stdout", ".stderr"].map(async (stream) => (await texts(stream)).join(""))), [
    `${markup}\n`,
    `${markup}\n`,
  ]);
  assert.equal(await page.locator("main img, main b").count(), 0);
});

test("a plot is shown", PLOTTING, async (t) => {
  const { page, run } = await open(t);
  await page.selectOption("#sample", "A plot");
  assert.equal(await run(), "Finished");
  assert.ok(
    (await page.locator("figure img").evaluate((image) => image.decode().then(() => image.naturalWidth))) > 300,
  );
});

test("verify names the failed test, and test marks each case's difference", async (t) => {
  const { page, code, input, texts, choose, run } = await open(t);
  await choose("Verify");
  await code.fill("def square(n): return n * abs(n)");
  assert.equal(await run(), "Fail");
  assert.deepEqual(await texts(".heading:has(.fail) code"), ["test_negative"]);

  await choose("Test");
  await page.selectOption("#sample", "A bug to find");
  assert.equal(await run(), "3 of 4 passed");
  assert.deepEqual([await texts(".expected .differs"), await texts(".actual .differs")], [["9"], ["4"]]);

  await code.fill("def next(n): return n + 1");
  await input.fill('[{"input": [9007199254740992], "expected": 9007199254740995, "name": "<b>big</b>"}]');
  assert.equal(await run(), "0 of 1 passed");
  assert.deepEqual(await texts(".heading code, .differs"), ["<b>big</b>", "9007199254740995", "9007199254740993"]);

  await input.fill("[{");
  assert.equal(await run(), "Not run");
  assert.match((await texts(".banner p"))[0], /cases are not JSON/);
});

test("it shows prices, takes a key, and writes the request as code that works", async (t) => {
  const keyed = await startKeyed(t, "1.00");
  const { page, code, input, texts, choose, run } = await open(t, keyed);
  assert.deepEqual([await texts("#price"), await run()], [["$0.10"], "Enter an API key that has credit"]);
  await page.getByLabel("API key").fill(` ${keyed.key} `);
  assert.deepEqual([await run(), keyed.balance()], ["Finished", "0.90"]);

  await choose("Test");
  assert.deepEqual(await texts("#price"), ["$0.15"]);
  const text = 'it\'s "$(id)" `id` ${x} \\n é\n';
  await code.fill(`def f(*all): return [${JSON.stringify(text)}, True, None, 2 ** 70] == list(all)`);
  await input.fill(`[{"args": [${JSON.stringify(text)}, true, null, ${2n ** 70n}], "expected": true}]`);
  const runners = {
    curl: ["sh", "-c"],
    Python: [fileURLToPath(new URL("../.venv/bin/python", import.meta.url)), "-c"],
    TypeScript: [process.execPath, "--input-type=module", "-e"],
  };
  for (const [name, [program, ...flags]] of Object.entries(runners)) {
    await choose(name);
    const [snippet] = await texts("#snippet");
    const env = { PATH: process.env.PATH, TOLLBOX_API_KEY: keyed.key };
    const { stdout } = await promisify(execFile)(program, [...flags, snippet], { env });
    assert.deepEqual([JSON.parse(stdout).success, snippet.includes(keyed.key)], [true, false], stdout);
  }
  assert.ok(!JSON.stringify(await page.context().storageState()).includes(keyed.key));
});

test("it fits a phone, and follows the system's theme until it is switched", async (t) => {
  const phone = { viewport: { width: 340, height: 700 }, isMobile: true, hasTouch: true, colorScheme: "dark" };
  const { page, choose, run } = await open(t, server, phone);
  await choose("Test");
  await page.selectOption("#sample", "A bug to find");
  await run();
  assert.deepEqual(await page.evaluate(() => [document.documentElement.scrollWidth, innerWidth]), [340, 340]);
  const red = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
  assert.ok((await red()) < 40);
  await page.tap("#theme");
  assert.ok((await red()) > 220);
});

test("the samples of verify and test pass, in each installed language that calls or verifies", async () => {
  const languages = (await languagesOf(server)).filter(({ verify, modes }) => verify || modes.includes("function"));
  async function passes(language, mode, path, read) {
    const [{ code, input }] = samplesOf(language, mode);
    const body = JSON.stringify({
      language: language.name,
      code,
      tests: read(input),
      limits: { compileTimeoutMs: 60_000 },
    });
    const answer = await (await fetch(server.url + path, { method: "POST", body })).json();
    assert.equal((answer.data ?? answer).verdict, "pass", `${language.name}: ${JSON.stringify(answer)}`);
  }
  for (const language of languages) {
    await Promise.all([
      passes(language, "test", "/api/test", JSON.parse),
      language.verify && passes(language, "verify", "/verify", String),
    ]);
  }
});

test("every language of the catalogue has a grammar, and no colouring or diff loses a character", () => {
  const files = readdirSync(new URL("../../catalogue", import.meta.url)).filter((name) => name.endsWith(".toml"));
  assert.deepEqual(
    files.filter((file) => !GRAMMARS.has(file.slice(0, -5))),
    [],
  );

  let seed = 7;
  const parts = ["/*", "*/", "//", "(*", "--[[", '"""', "if", "0x1", "\n", "é", "😀", ..."\"'`\\#$@{}()%;:. a1"];
  const pick = () => parts[(seed = (seed * 48271) % 2147483647) % parts.length];
  const joined = (pieces) => [...pieces].map(([, text]) => text).join("");
  for (const grammar of new Set(GRAMMARS.values())) {
    for (let turn = 0; turn < 30; turn++) {
      const texts = [0, 1].map(() => Array.from({ length: turn }, pick).join(""));
      assert.equal(joined(highlight(texts[0], grammar)), texts[0]);
      const marked = differences(...texts);
      assert.deepEqual(marked.map(joined), texts);
      assert.equal(...marked.map((pieces) => joined(pieces.filter(([kind]) => !kind))));
    }
  }
});
