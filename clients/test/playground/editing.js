/* global document, getComputedStyle */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { deflateSync } from "node:zlib";
import { languagesOf } from "../support.js";
import { becomes, inBrowsers, server, startProxy } from "./browsers.js";

inBrowsers("the editor indents, pairs, colours, comments, undoes and finds", async (open) => {
  const { page, code, texts } = await open();
  const { keyboard } = page;
  const colours = () =>
    page.locator("#code .cm-line span").evaluateAll((all) => all.map((it) => getComputedStyle(it).color));
  await code.fill("if x: 'text'");
  await becomes(async () => new Set(await colours()).size, 2);
  await code.fill("print(f(1)");
  await keyboard.press("ArrowLeft");
  await keyboard.type(")");
  assert.equal(await code.text(), "print(f(1))");

  await code.fill("");
  await keyboard.type("def f(x):\nreturn [x, 'if']");
  const typed = "def f(x):\n    return [x, 'if']";
  assert.equal(await code.text(), typed);
  await keyboard.press("Control+/");
  assert.equal(await code.text(), typed.replace("return", "# return"));
  await keyboard.press("Control+/");
  assert.equal(await code.text(), typed);
  await keyboard.press("Control+End");
  await keyboard.insertText(" # ");
  await keyboard.type("many letters");
  for (let undos = 0; undos < 6; undos++) await keyboard.press("Control+z");
  assert.doesNotMatch(await code.text(), /many/);

  await code.fill(typed);
  await keyboard.press("Control+f");
  await keyboard.type("x");
  await becomes(() => texts("#code .cm-searchMatch"), ["x", "x"]);
  await keyboard.press("Escape");
  await keyboard.press("Escape");
  await keyboard.press("Tab");
  assert.deepEqual([await code.text(), await page.evaluate(() => document.activeElement.id)], [typed, "input"]);
});

inBrowsers("each draft has its own text and undo history, and no example replaces one", async (open) => {
  const { page, code, texts, ready, run } = await open();
  const languages = await languagesOf(server);
  const example = (language) => `${languages.find(({ name }) => name === language).example.trimEnd()}\n`;
  assert.deepEqual((await texts("#language option")).sort(), languages.map(({ title }) => title).sort());
  assert.deepEqual([await run(), await texts(".output")], ["Finished", ["144\n"]]);
  await code.fill("print('mine')");
  await page.selectOption("#draft", "Output as it comes");
  await code.fill("print('other')");
  await page.selectOption("#language", "java");
  await code.press("Control+z");
  assert.deepEqual([await code.text(), await texts(".banner")], [example("java"), []]);

  await page.selectOption("#language", "python");
  await page.selectOption("#draft", "Draft 1");
  assert.equal(await code.text(), "print('mine')");
  await code.press("Control+z");
  assert.equal(await code.text(), example("python"));
  await page.selectOption("#draft", "Draft 2");
  await page.selectOption("#version", { index: 1 });
  const version = await page.inputValue("#version");
  await page.reload().then(ready);
  assert.deepEqual([await code.text(), await page.inputValue("#version")], ["print('other')", version]);

  page.once("dialog", (dialog) => dialog.accept());
  await page.click("#delete");
  await becomes(() => texts("#draft optgroup:first-child option"), ["Draft 1"]);
});

inBrowsers("a tab never overwrites another's newer code, and opens a draft of the earlier form", async (open) => {
  const first = await open();
  await first.page.evaluate(() => localStorage.setItem("tollbox/1/draft/python/run/code", "old"));
  await first.page.reload().then(first.ready);
  const second = await open();
  assert.equal(await second.code.text(), "old");
  await first.page.bringToFront();
  await first.code.fill("newer");
  await second.page.bringToFront();
  await becomes(second.code.text, "newer");

  // A tab hears nothing of its own writes, as a frozen one hears nothing of another's.
  const unheard = JSON.stringify({ code: "unheard", input: "" });
  await second.page.evaluate((text) => localStorage.setItem("tollbox/1/draft/python/run/1", text), unheard);
  await second.code.fill("late");
  assert.equal(await second.page.inputValue("#draft"), "Draft 2");
  await second.page.selectOption("#draft", "Draft 1");
  assert.equal(await second.code.text(), "unheard");
});

inBrowsers("a draft has several files, and a link carries them", async (open) => {
  const { page, code, texts, run } = await open();
  await code.fill("import util\nprint(util.NAME)");
  page.once("dialog", (dialog) => dialog.accept("util.py"));
  await page.click("#add-file");
  await becomes(() => texts("[aria-current=true]"), ["util.py"]);
  await code.fill("NAME = 'é😀'\n1 / 0");
  assert.deepEqual([await run(), await code.failing()], ["Runtime error", ["1 / 0"]]);
  await code.fill("NAME = 'é😀'");
  await page.click("#share");
  await becomes(() => texts("#share"), ["Copied"]);
  const link = await page.evaluate(() => document.URL);
  await code.fill("NAME = 'later'");

  const other = await open(link);
  assert.deepEqual([await other.texts(".banner"), await other.page.inputValue("#draft")], [[], "From a link"]);
  assert.deepEqual([await other.run(), await other.texts(".output")], ["Finished", ["é😀\n"]]);
  await other.page.selectOption("#draft", "Draft 1");
  assert.deepEqual([await other.run(), await other.texts(".output")], ["Finished", ["later\n"]]);

  const packed = (text) => `${server.url}/#draft=${deflateSync(text).toString("base64url")}`;
  const shared = { language: "klingon", version: "", mode: "run", code: "", input: "", files: [] };
  for (const [url, message] of [
    [link.slice(0, -9), /incomplete/],
    [packed(JSON.stringify({ ...shared, code: 1 })), /damaged/],
    [packed(" ".repeat(5 << 20)), /larger than 4 MiB/],
    [packed(JSON.stringify(shared)), /klingon/],
  ]) {
    await other.page.evaluate((url) => document.location.assign(url), url);
    await becomes(async () => message.test(await other.texts(".banner p")), true);
  }
});

inBrowsers("a failed load of the languages is tried again", async (open, t) => {
  const proxy = await startProxy(t, server);
  proxy.fails = ({ url }) => url.endsWith("languages.json");
  const { finished, ready, run } = await open(proxy.url, false);
  assert.equal(await finished(), "The languages cannot be loaded");
  proxy.fails = () => false;
  assert.equal(await ready().then(run), "Finished");
});

inBrowsers("a build without Node succeeds, and its page says what it lacks", async (open, t) => {
  const [out, cwd] = [mkdtempSync(`${tmpdir()}/tollbox-test-`), new URL("../../../crates/server", import.meta.url)];
  t.after(() => rmSync(out, { recursive: true }));
  execFileSync("rustc", ["--edition=2024", "build.rs", "-o", `${out}/build`], { cwd });
  const printed = execFileSync(`${out}/build`, { cwd, env: { PATH: out, OUT_DIR: out }, encoding: "utf8" });
  assert.match(printed, /cargo::warning=.*npm/);
  const proxy = await startProxy(t, server, { "/playground/main.js": readFileSync(`${out}/scripts/main.js`) });
  const { page } = await open(proxy.url, false);
  await page.getByRole("alert").filter({ hasText: "built without Node.js and npm" }).waitFor();
});
