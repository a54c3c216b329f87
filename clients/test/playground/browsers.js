// Opens the playground in headless Chromium and Firefox: $CHROMIUM and $FIREFOX, else those on PATH.
/* global document */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { after, test } from "node:test";
import { chromium, firefox } from "playwright-core";
import { startFree } from "../support.js";

const onPath = (...names) =>
  execFileSync("sh", ["-c", names.map((name) => `command -v ${name}`).join(" || ")], { encoding: "utf8" }).trim();

export const server = await startFree();
// Whatever a browser asks of other hosts by itself ends here.
const sink = await listen((_, response) => response.destroy());
const browsers = {
  Chromium: await chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath("chromium"),
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
  }),
  Firefox: await firefox.launch({
    channel: "moz-firefox",
    executablePath: process.env.FIREFOX ?? onPath("firefox-esr", "firefox"),
    firefoxUserPrefs: {
      "network.proxy.type": 1,
      "network.proxy.http": "127.0.0.1",
      "network.proxy.http_port": sink.port,
      "network.proxy.ssl": "127.0.0.1",
      "network.proxy.ssl_port": sink.port,
    },
  }),
};
after(() => Promise.all([...Object.values(browsers).map((browser) => browser.close()), server.stop(), sink.close()]));

async function listen(handle) {
  const listener = createServer(handle).listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  return { port, url: `http://127.0.0.1:${port}`, close: () => listener.close().closeAllConnections() };
}

/** A reverse proxy to `proxy.target`. Where `proxy.fails` says so, it hears the server out and then answers 504. */
export async function startProxy(t, target, scripts = {}) {
  const proxy = await listen((request, response) => {
    const { method, headers, url } = request;
    if (scripts[url]) return response.writeHead(200, { "content-type": "text/javascript" }).end(scripts[url]);
    const forwarded = httpRequest(proxy.target.url + url, { method, headers }, (answer) => {
      if (!proxy.fails(request)) answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      else answer.resume().on("end", () => response.writeHead(504).end("Gateway Timeout"));
    });
    request.pipe(forwarded.on("error", () => response.destroy()));
  });
  t.after(proxy.close);
  return Object.assign(proxy, { target, fails: () => false });
}

/**
 * A test for each browser. Its `open` opens a tab, and all its tabs share their storage. It fails on a script error, a
 * breach of the page's policy, or a request to elsewhere.
 */
export function inBrowsers(name, body, { skip, ...options } = {}) {
  for (const [title, browser] of Object.entries(browsers)) {
    test(`${name} (${title})`, { skip }, async (t) => {
      const [context, faults] = [await browser.newContext(options), []];
      context.setDefaultTimeout(60_000);
      t.after(() => context.close().then(() => assert.deepEqual(faults, [])));
      await body((url = server.url, isReady = true) => open(context, faults, url, isReady), t);
    });
  }
}

async function open(context, faults, url, isReady) {
  const page = await context.newPage();
  const isOwn = (other) => /^(data|blob):/.test(other) || other.startsWith(new URL(url).origin);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => line.type() === "error" && !/status of/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => isOwn(request.url()) || faults.push(request.url()));
  const ready = () => page.locator("#go:enabled").waitFor();
  await page.goto(url);
  if (isReady) await ready();
  const texts = (selector) => page.locator(selector).allTextContents();
  async function finished() {
    await page.locator(".banner:not(.busy)").waitFor();
    return page.locator(".banner strong").textContent();
  }
  const [code, input, snippet] = ["#code", "#input", "#snippet"].map((id) => editor(page, id));
  const choose = (name) => page.getByRole("radio", { name, exact: true }).check();
  const run = () => page.click("#go").then(finished);
  return { page, code, input, snippet, texts, choose, ready, finished, run };
}

function editor(page, id) {
  const content = page.locator(`${id} .cm-content`);
  // As from the clipboard: typing would add closing brackets and indentation.
  const paste = (element, text) => {
    const clipboardData = { getData: (type) => (type === "text/plain" ? text : "") };
    element.dispatchEvent(Object.assign(new Event("paste", { bubbles: true, cancelable: true }), { clipboardData }));
  };
  return {
    press: (keys) => content.press(keys),
    text: async () => (await content.locator(".cm-line").allTextContents()).join("\n"),
    failing: () => content.locator(".failing").allTextContents(),
    async fill(text) {
      await content.press("Control+a");
      await (text ? content.evaluate(paste, text) : content.press("Delete"));
    },
  };
}

/** Waits until `read` gives `expected`. */
export async function becomes(read, expected) {
  for (let tries = 600; ; tries--) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (!tries) throw error;
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  }
}

/** Whether the first element that matches is what the user sees at its own top. */
export const isInView = (page, selector) =>
  page.evaluate((selector) => {
    const element = document.querySelector(selector);
    const { left, top, width } = element.getClientRects()[0];
    return element.contains(document.elementFromPoint(left + width / 2, top + 8));
  }, selector);
