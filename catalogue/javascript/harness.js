// What both harnesses share: the order and the record.
"use strict";

const { appendFileSync, readFileSync } = require("node:fs");

// Bound now, since the code under test may replace it.
const { stringify } = JSON;

const readOrder = () => readFileSync("/tmp/.tollbox/order.json", "utf8");

/** @param {string} json */
const recordText = (json) => appendFileSync("/tmp/.tollbox/record.jsonl", `${json}\n`);

/** Half a surrogate pair is not text, and the engine would refuse it. @param {string} text */
const quote = (text) => stringify(Buffer.from(text).toString());

/** @param {object} event */
const record = (event) =>
  recordText(stringify(event, (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value)));

/** An error as Node would print it, without our frames or Node's own. @param {unknown} error */
const show = (error) => {
  const lines = require("node:util").inspect(error).split("\n");
  const isOurs = (/** @type {string} */ line) => /^\s+at .*(node:|\/opt\/tollbox\/)/.test(line);
  const kept = lines.map((line) => (isOurs(line) ? (line.endsWith(" {") ? "{" : "") : line)).filter(Boolean);
  process.stderr.write(`${kept.join("\n")}\n`);
};

module.exports = { quote, readOrder, record, recordText, show };
