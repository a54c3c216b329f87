// Tracks test results, and writes each to the record as it happens.
"use strict";

const { readFileSync } = require("node:fs");
const { resolve } = require("node:path");
const { original, record } = require("./harness.js");

const TESTS = resolve("code.test.js");

/** In a joined source, the code is the first `codeLines` of the tests' file. */
const state = { failed: false, codeLines: 0 };

/** Whose each frame in the caller's files is, innermost first. @param {unknown} stack */
const owners = (stack) =>
  Array.from(
    (state.codeLines ? original(String(stack)) : String(stack)).matchAll(/\/code(\.test)?\.[jt]s:(\d+)/g),
    ([, isTests, line]) => (isTests && Number(line) > state.codeLines ? "tests" : "code"),
  );

/** @param {string} name @param {"pass" | "fail" | "skip"} result @param {string} [message] */
function test(name, result, message) {
  state.failed ||= result === "fail";
  record({ test: { name, result, message } });
}

/** @param {string} message */
function fail(message) {
  state.failed = true;
  record({ failure: message });
}

/** The error, and the line of the tests that it came through. @param {any} error */
function describe(error) {
  const what = error instanceof Error ? `${error.name}: ${error.message}`.trim() : String(error);
  const place = /\/(code\.test\.[jt]s):(\d+)/.exec(original(String(error?.stack)));
  if (!place) return what;
  const line = readFileSync(resolve(TESTS, "..", place[1]), "utf8").split("\n")[Number(place[2]) - 1];
  return `line ${place[2]}, \`${line?.trim()}\`: ${what}`;
}

/** A failure outside any named test. @param {unknown} error */
const crashed = (error) => fail(describe(error).replace(/^line/, "Failed at line"));

module.exports = { TESTS, crashed, describe, fail, owners, state, test };
