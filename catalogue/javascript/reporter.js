// A reporter for node:test, which prints a line for each test.
"use strict";

const results = require("./results.js");

/** @param {AsyncIterable<{type: string, data: any}>} events */
module.exports = async function* report(events) {
  /** @type {string[]} */
  const path = [];
  for await (const { type, data } of events) {
    if (type === "test:start") path.splice(data.nesting, Infinity, data.name);
    // Node reports an error that comes after its test has ended only as a diagnostic message.
    if (type === "test:diagnostic" && /asynchronous activity after/.test(data.message)) results.fail(data.message);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, type: kind } = data.details;
    const name = [...path.slice(0, data.nesting), data.name].join(" > ");
    if (data.skip || data.todo) {
      results.test(name, "skip");
      yield `skip ${name}\n`;
    } else if (error && error.failureType !== "subtestsFailed") {
      const message = results.describe(error.cause ?? error);
      results.test(name, "fail", message);
      yield `FAIL ${name}\n${message.replace(/^/gm, "     ")}\n`;
    } else if (!error && kind !== "suite") {
      results.test(name, "pass");
      yield `ok   ${name}\n`;
    }
  }
};
