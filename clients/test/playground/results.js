/* global document, getComputedStyle, innerWidth, matchMedia, requestAnimationFrame */
import assert from "node:assert/strict";
import { needingMatplotlib } from "../support.js";
import { becomes, inBrowsers, isInView, server } from "./browsers.js";

inBrowsers("output streams in as a terminal shows it, and is only ever text", async (open) => {
  const { page, code, texts, choose, finished, run } = await open();
  await code.fill("import time\nprint('.', end='')\ntime.sleep(50)");
  await code.press("Control+Enter");
  await page.locator(".busy + .output", { hasText: "." }).waitFor();
  await page.getByRole("button", { name: "Stop" }).click();
  assert.deepEqual([await finished(), await texts(".output")], ["Stopped", ["."]]);

  await code.fill(String.raw`print("a\r\n10%\r\x1b[K\x1b[1;31m99%\r100%\x1b[0m \x1b[38;5;31mdone\x1b]0;title\a\r")`);
  assert.equal(await run(), "Finished");
  assert.deepEqual([await texts(".output"), await texts(".ansi-1.bold")], [["a\r\n100% done\r\n"], ["100%"]]);

  const markup = "<img src=x onerror=alert(1)><b>&amp;</b>";
  await code.fill(`print("${markup}")\nraise SystemExit("${markup}")`);
  assert.equal(await run(), "Runtime error");
  assert.deepEqual(await texts(".output"), [`${markup}\n${markup}\n`]);
  assert.equal(await page.locator("#result :is(img, b)").count(), 0);
  await choose("Verify");
  assert.deepEqual(await texts(".banner"), []);
});

inBrowsers("under a flood of output the page stays small, and can be stopped", async (open, t) => {
  const { page, code, texts, finished, run } = await open();
  const floods = ['print("hello")', 'print("x" * 9, end="")', String.raw`print("\x1b[31ma\x1b[32mb", file=sys.stderr)`];
  for (const flood of floods) {
    await code.fill(`import sys, time\nfor _ in range(500_000): ${flood}\ntime.sleep(50)`);
    await page.click("#go");
    await page.locator(".omitted").waitFor();
    const [stopMs, nodes, characters] = await page.evaluate(async () => {
      const started = performance.now();
      await new Promise(setTimeout);
      document.getElementById("go").click();
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      const output = document.querySelector(".output");
      return [performance.now() - started, output.childNodes.length, output.textContent.length];
    });
    t.diagnostic(`Stop took ${Math.round(stopMs)} ms`);
    assert.deepEqual([await finished(), nodes < 5000, characters < 60_000], ["Stopped", true, true]);
  }
  await code.fill("for n in range(20_000): print(n)");
  assert.equal(await run(), "Finished");
  assert.match((await texts(".output"))[0], /^0\n1\n[^]*not shown[^]*\n19999\n$/);
});

inBrowsers(
  "a plot is in view beside long output",
  async (open) => {
    const { page, code, run } = await open();
    await code.fill("import matplotlib.pyplot as plt\nprint('line\\n' * 500)\nplt.plot([1, 2])\nplt.show()");
    assert.equal(await run(), "Finished");
    await page.locator("figure img").evaluate((image) => image.decode());
    assert.ok(await isInView(page, "figure img"));
  },
  await needingMatplotlib(server),
);

inBrowsers("a failure marks its line, and a timeout leads to the limit", async (open) => {
  const { page, code, input, texts, choose, run } = await open();
  await choose("Verify");
  await code.fill("def square(n): return n * abs(n)");
  assert.equal(await run(), "Fail");
  assert.deepEqual(await texts(".heading code"), ["test_negative", "test_positive"]);
  assert.deepEqual(await input.failing(), ["    assert square(-3) == 9"]);

  await code.fill("def square(n):\n  while n < 0: pass\n  return n * n");
  await page.click("#limits summary");
  await page.getByLabel("Time, in seconds", { exact: true }).fill("2.5");
  assert.equal(await run(), "Fail");
  assert.match((await texts(".banner p"))[0], /2500 ms\. It was at code\.py:2 in square, .* in test_negative/);
  assert.deepEqual(await code.failing(), ["  while n < 0: pass"]);
  await page.getByRole("button", { name: "Raise the limit" }).click();
  assert.equal(await page.evaluate(() => document.activeElement.name), "timeoutMs");

  await choose("Run");
  await page.selectOption("#language", "c");
  await code.fill("int main(void) {\n  oops\n}");
  assert.deepEqual([await run(), await code.failing()], ["Does not compile", ["  oops"]]);
  await code.press("x");
  assert.deepEqual(await code.failing(), []);
});

inBrowsers("cases go out as they were typed, and a fault in them is named", async (open) => {
  const { code, input, texts, choose, run } = await open();
  await choose("Test");
  await code.fill("def f(x): return str(x)");
  await input.fill(`[{"input": [2.0], "expected": "2.0"}, {"args": [{"10": 1, "2": 2}], "expected": "{'10': 1, '2': 2}"},
    {"input": [9007199254740993], "expected": "9007199254740993", "name": "<b>big</b>"}]`);
  assert.equal(await run(), "3 of 3 passed");
  assert.deepEqual(await texts(".heading code"), ["1. f(2.0)", '2. f({"10": 1, "2": 2})', "3. <b>big</b>"]);
  for (const [cases, message] of [
    ["[{", /^The cases are not JSON/],
    ["[[1, 2]]", /^tests\[0\] must be an object such as .*, not a list$/],
    ['{"code": "def f(x): 1", "tests": []}', /^The page sets code/],
  ]) {
    await input.fill(cases);
    assert.equal(await run(), "Not run");
    assert.match((await texts(".banner p"))[0], message);
  }
});

inBrowsers("failures come first, with only what counts marked, and a cut value says so", async (open) => {
  const { page, code, input, texts, choose, run } = await open();
  await choose("Test");
  await code.fill("def f(xs): return xs");
  const numbers = (length) => Array.from({ length }, (_, n) => 1_000_000 + n);
  const tests = Array.from({ length: 197 }, (_, n) => ({ args: [n], expected: n }));
  tests.push({ args: [numbers(1500)], expected: numbers(1500).with(1200, 7) });
  tests.push({ args: [{ a: 1.0000000001, b: 2, c: "one two" }], expected: { b: 2, a: 1, c: "one too" } });
  tests.push({ args: [numbers(10_000)], expected: [] });
  await input.fill(JSON.stringify({ tests, sharedProcess: true }));
  assert.equal(await run(), "197 of 200 passed");
  const names = (await texts(".heading code")).map((name) => parseInt(name));
  assert.deepEqual(names.slice(0, 4), [198, 199, 200, 1]);
  assert.deepEqual(await texts("mark"), ["7", "1001200", "too", "two"]);
  await page
    .locator(".expected")
    .first()
    .evaluate((value) => value.scrollIntoView({ block: "center" }));
  await becomes(() => isInView(page, ".expected mark"), true);
  assert.deepEqual(
    await texts(".row:nth-of-type(3) .actual .omitted").then((all) => all.filter((it) => /server/.test(it)).length),
    1,
  );

  await code.fill("print(input())");
  await input.fill(
    '{"compare": "exact", "tests": [{"stdin": "a ", "expected": "a\\n"}, {"stdin": "a", "expected": "a"}]}',
  );
  assert.equal(await run(), "0 of 2 passed");
  assert.deepEqual(await texts(".actual mark"), ["·", "↵\n"]);
});

inBrowsers(
  "it fits a phone, and its theme can be switched",
  async (open) => {
    const { page, choose, run } = await open();
    await choose("Test");
    await page.selectOption("#draft", "A bug to find");
    assert.equal(await run(), "3 of 4 passed");
    await page.click("#limits summary");
    const [used, width] = await page.evaluate(() => [document.documentElement.scrollWidth, innerWidth]);
    assert.deepEqual([Math.max(used, width), width], [340, 340]);
    const red = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
    const prefersDark = await page.evaluate(() => matchMedia("(prefers-color-scheme: dark)").matches);
    assert.equal((await red()) < 40, prefersDark);
    await page.click("#theme");
    assert.equal((await red()) < 40, !prefersDark);
  },
  { viewport: { width: 340, height: 700 }, colorScheme: "dark" },
);
