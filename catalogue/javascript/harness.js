// Shared by the verify and call harnesses: reads the request, and writes the record of results.
"use strict";

const { appendFileSync, readFileSync } = require("node:fs");
const { SourceMap } = require("node:module");

// Bound now, since the code under test may replace it.
const { stringify } = JSON;

/** Waits for the job, if this process was started ahead of it. */
function readRequest() {
  require("./wait.js");
  return readFileSync("/tmp/.tollbox/order.json", "utf8");
}

/** @param {string} json */
const recordText = (json) => appendFileSync("/tmp/.tollbox/record.jsonl", `${json}\n`);

/** Half a surrogate pair is not text, and the engine would refuse it. @param {string} text */
const quote = (text) => stringify(Buffer.from(text).toString());

/** @param {object} event */
const record = (event) =>
  recordText(stringify(event, (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value)));

/** Stack frames in files that were made from TypeScript, at their places in the original. @param {string} stack */
const original = (stack) =>
  stack.replace(/(\/box\/code(?:\.test)?)\.js:(\d+):(\d+)/g, (frame, file, line, column) => {
    const map = /sourceMappingURL=.*base64,(.*)/.exec(readFileSync(`${file}.js`, "utf8"))?.[1];
    /** @type {any} */
    const place = map && new SourceMap(JSON.parse(atob(map))).findEntry(line - 1, column - 1);
    return place?.originalSource ? `${file}.ts:${place.originalLine + 1}:${place.originalColumn + 1}` : frame;
  });

/** An error as Node would print it, without our frames or Node's own. @param {unknown} error */
const show = (error) => {
  const lines = original(require("node:util").inspect(error)).split("\n");
  const isOurs = (/** @type {string} */ line) => /^\s+at .*(node:|\/opt\/tollbox\/)/.test(line);
  const kept = lines.map((line) => (isOurs(line) ? (line.endsWith(" {") ? "{" : "") : line)).filter(Boolean);
  process.stderr.write(`${kept.join("\n")}\n`);
};

module.exports = { original, quote, readRequest, record, recordText, show };
