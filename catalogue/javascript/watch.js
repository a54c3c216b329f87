// Notices failures that would be swallowed: printed and forgotten, cut short by an exit, or left waiting for ever.
"use strict";

const { AssertionError } = require("node:assert");
const { format } = require("node:util");
const results = require("./results.js");

const exit = process.exit.bind(process);

/** The innermost frame of the caller's files is in the tests. @param {unknown} stack */
const isFromTheTests = (stack) => results.owners(stack)[0] === "tests";

/** Those that do not end the process: `console.assert`, and any that a handler for uncaught errors takes. */
function quietAssertions() {
  process.on("uncaughtExceptionMonitor", (error) => {
    if (error instanceof AssertionError && isFromTheTests(error.stack)) results.crashed(error);
  });
  const print = console.assert;
  console.assert = (/** @type {any} */ holds, /** @type {any[]} */ ...words) => {
    if (!holds) results.crashed(new AssertionError({ message: format(...words) || "console.assert" }));
    print(holds, ...words);
  };
}

/** Tests that print a failed assertion and go on, as `main().catch(console.error)` does, have still failed. */
function printedFailures() {
  /** @type {any} */
  let latest;
  // Node's assertions set the first of these on each error that they make, and Jest's the second.
  for (const mark of ["generatedMessage", "matcherResult"]) {
    Object.defineProperty(Error.prototype, mark, {
      set(value) {
        latest = Object.defineProperty(this, mark, { value, writable: true, enumerable: true, configurable: true });
      },
    });
  }
  const tells = (/** @type {any} */ word) =>
    word === latest || (typeof word === "string" && (/\bfail/i.test(word) || word.includes(latest.message || "\0")));
  for (const method of /** @type {const} */ (["log", "error", "warn"])) {
    const print = console[method];
    console[method] = (...words) => {
      if (latest && words.some(tells) && isFromTheTests(latest.stack)) {
        results.fail(`The tests caught a failure and went on, at ${results.describe(latest)}`);
      }
      // Only output that directly follows a failure is taken to report it.
      latest = undefined;
      print(...words);
    };
  }
}

/** Tracks the state of node:test's tests. At an exit, its own events come too late. */
function registeredTests() {
  /** @type {{name: string, parent: unknown, startTime: unknown, endTime: unknown, error: unknown}[]} */
  const tests = [];
  const init = (/** @type {any[]} */ ...[, type, , resource]) => void (type === "Test" && tests.push(resource));
  require("node:async_hooks").createHook({ init }).enable();
  // Node 24 would wait for such a test for ever.
  process.on("beforeExit", () => {
    const stuck = tests.findLast((test) => test.parent && test.startTime && !test.endTime);
    if (!stuck) return;
    results.test(stuck.name, "fail", "it waits on a promise that never settles");
    exit(1);
  });
  return () => tests.some((test) => test.parent && (!test.endTime || test.error));
}

/**
 * If the tests wait on a promise that never settles, Node exits as if they had ended. So each of their `await`s and
 * `then`s must be seen to go on. Returns the location of one that has not.
 */
function promises() {
  /** @type {Map<Promise<unknown>, Error>} */
  const waiting = new Map();
  // Stack traces are slow, and code that makes this many promises is not what hangs.
  let budget = 20_000;
  require("node:v8").promiseHooks.createHook({
    init(promise, parent) {
      if (parent !== undefined && budget-- > 0)
        waiting.set(promise, new Error("a promise that the tests wait on never settled"));
    },
    before: (promise) => waiting.delete(promise),
    settled: (promise) => waiting.delete(promise),
  });
  // `Promise.race` and its kin leave promises waiting on purpose.
  const isAbandoned = (/** @type {Error} */ { stack }) =>
    isFromTheTests(stack) && !/\.(race|any) \(/.test(String(stack));
  return () => [...waiting.values()].find(isAbandoned);
}

module.exports = { printedFailures, promises, quietAssertions, registeredTests };
