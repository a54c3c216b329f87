// Turns a JavaScript cell's value or error into a line for the server.
"use strict";

const { Buffer } = require("node:buffer");
const { inspect, stripVTControlCharacters, types } = require("node:util");

// The server drops a line over 8 MiB.
const MAX_LINE_BYTES = 8 * 1024 * 1024 - 1;
const MAX_TRACEBACK_CHARACTERS = 32_000;
// A larger array or object is shown only as text.
const MAX_VALUES = 10_000;
// JSON parsers limit nesting.
const MAX_DEPTH = 64;
const LONE_SURROGATES = /\p{Surrogate}/gu;

/** @param {unknown} value */
function resultLine(value) {
  const text = inspect(value, { depth: 4, maxStringLength: typeof value === "string" ? MAX_LINE_BYTES : 10_000 });
  const reply = (/** @type {object} */ data) => ({ type: "result", main: true, data });
  if (value && typeof value === "object" && isModestJson(value)) {
    const line = toLine(reply({ "text/plain": text, "application/json": value }));
    if (Buffer.byteLength(line) <= MAX_LINE_BYTES) return line;
  }
  return shortenToFit(text, (part) => reply({ "text/plain": part }));
}

/**
 * @param {string} name
 * @param {string} message
 */
function errorLine(name, message, traceback = `${name}: ${message}`) {
  const half = MAX_TRACEBACK_CHARACTERS / 2;
  if (traceback.length > 2 * half) traceback = `${traceback.slice(0, half)}\n…\n${traceback.slice(-half)}`;
  return shortenToFit(message, (value) => ({ type: "error", name: name.slice(0, half), value, traceback }));
}

/** @param {unknown} error */
function describeError(error) {
  try {
    if (!types.isNativeError(error) && !(error instanceof Error)) {
      const message = typeof error === "string" ? error : inspect(error);
      return { name: "Error", message, traceback: message };
    }
    // A subclass often leaves the name as it is.
    const name = String(error.name === "Error" ? error.constructor.name : error.name);
    return { name, message: String(error.message), traceback: formatStack(error) };
  } catch {
    // A getter has thrown.
    const message = "The thrown value cannot be shown.";
    return { name: "Error", message, traceback: message };
  }
}

/** @param {Error} error */
function formatStack(error) {
  const isHidden = (/** @type {string} */ line) =>
    line.includes(`${__dirname}/`) || /^\s+at (.*[( ])?(node:|<anonymous>\)?( \{)?$)/.test(line);
  // The brace opens the error's own properties, after the last frame.
  const lines = stripVTControlCharacters(inspect(error)).split("\n");
  return lines
    .map((line) => (isHidden(line) ? (line.endsWith(" {") ? " {" : "") : `\n${line}`))
    .join("")
    .trim();
}

/** @param {unknown} root */
function isModestJson(root) {
  let count = 0;
  /** @type {(value: unknown, depth: number) => boolean} */
  const check = (value, depth) => {
    if (++count > MAX_VALUES || depth > MAX_DEPTH) return false;
    if (value === null || typeof value === "string" || typeof value === "boolean") return true;
    if (typeof value !== "object") return Number.isFinite(value);
    if (types.isProxy(value)) return false;
    const isArray = Array.isArray(value);
    if (isArray && value.length > MAX_VALUES) return false;
    if (![null, isArray ? Array.prototype : Object.prototype].includes(Object.getPrototypeOf(value))) return false;
    const keys = Object.keys(value);
    if (isArray && keys.length !== value.length) return false;
    // Reading the descriptor runs no getter.
    return keys.every(
      (key) => key.search(LONE_SURROGATES) < 0 && check(Object.getOwnPropertyDescriptor(value, key)?.value, depth + 1),
    );
  };
  return check(root, 0);
}

/**
 * @param {string} text
 * @param {(text: string) => object} toReply
 */
function shortenToFit(text, toReply) {
  for (;;) {
    const line = toLine(toReply(text));
    const bytes = Buffer.byteLength(line);
    if (bytes <= MAX_LINE_BYTES) return line;
    text = `${text.slice(0, (0.95 * text.length * MAX_LINE_BYTES) / bytes)}…`;
  }
}

/** @param {object} reply */
function toLine(reply) {
  const json = JSON.stringify(reply, (_, it) => (typeof it === "string" ? it.replace(LONE_SURROGATES, "\ufffd") : it));
  return `${json}\n`;
}

module.exports = { describeError, errorLine, resultLine };
