// Runs a caller's tests, and then every test* function that they defined and did not use.
"use strict";

const { readRequest, record, show } = require("./harness.js");
const defineJestOn = require("./jest.js");
const { Source, codeIsModule, loadCode, replacements } = require("./loader.js");
const results = require("./results.js");
const watch = require("./watch.js");

const IMPORTS_THE_CODE = /\b(require\s*\(|import\s*\(?|from)\s*['"`](\.\.?\/)*(code|solution)(\.\w+)?['"`]/;

const REACHED_END = "__tollboxReachedEnd";

const request = JSON.parse(readRequest());
/** @type {{name: string, class: string | null, is_used: boolean}[]} */
const functions = request.tests.functions.filter((/** @type {any} */ one) => one.class === null);
const unused = functions.filter((one) => one.name.startsWith("test") && !one.is_used);
results.state.codeLines = request.codeLines;
const exit = process.exit.bind(process);

/** @type {"running" | "ended" | "exited"} */
let progress = "running";

/** @param {unknown} error */
function crash(error) {
  results.crashed(error);
  show(error);
  exit(1);
}

/** Only the tests may end the process, and not while one of them is still to run. @param {string} source */
function guardTheEnd(source) {
  const anyUnfinished = /\b(exit|it|test)\b/.test(source) ? watch.registeredTests() : () => false;
  const abandoned = /\bawait\b|\.then\(/.test(source) ? watch.promises() : () => undefined;
  process.exit = (status) => {
    const owners = results.owners(new Error().stack);
    if (owners.includes("code") || !owners.length) {
      results.fail(`The code under test ended the process with exit(${status ?? 0}).`);
    } else if (!status && (unused.length || anyUnfinished())) {
      results.fail("The tests called exit before all of them had passed.");
    }
    progress = "exited";
    return exit(status ?? process.exitCode);
  };
  process.on("exit", () => {
    const place = progress !== "exited" && !results.state.failed && abandoned();
    if (place) results.crashed(place);
    if (progress === "running" && !results.state.failed)
      results.fail("The tests wait on a promise that never settles.");
    record({ end: true });
    if (results.state.failed) process.exitCode ||= 1;
  });
}

/**
 * Makes a file's top-level names global, so that the other file can use them.
 * @param {object} names
 * @param {(name: string) => boolean} [isWanted]
 */
function share(names, isWanted = () => true) {
  for (const [name, { get, set }] of Object.entries(Object.getOwnPropertyDescriptors(names))) {
    if (isWanted(name)) Reflect.defineProperty(globalThis, name, { get, set, configurable: true });
  }
}

/** @param {string} call */
function mockEarly(call) {
  try {
    (0, eval)(call);
  } catch {
    // It has types, or names of the tests' own. It runs in its place all the same.
  }
}

/** @param {string} name @param {Function} test */
async function run(name, test) {
  try {
    if (test.length) throw new Error("it takes arguments, and nothing calls it");
    await test();
    results.test(name, "pass");
  } catch (error) {
    results.test(name, "fail", results.describe(error));
    show(error);
  }
}

async function main() {
  const tests = new Source(results.TESTS, request.codeLines ? `\n;globalThis.${REACHED_END} = true;` : "");
  process.argv[1] = tests.file;
  Object.assign(tests.require, { main: tests.module });
  watch.quietAssertions();
  if (/\bcatch\b/.test(tests.text)) watch.printedFailures();
  guardTheEnd(tests.text);
  defineJestOn(globalThis);
  replacements["@jest/globals"] = replacements.vitest = replacements.mocha = () => defineJestOn({});

  request.tests.notes.mock?.forEach(mockEarly);

  // Tests that load or start the code themselves choose when it runs: they may be capturing its output.
  const importsTheCode = IMPORTS_THE_CODE.test(tests.text);
  if (importsTheCode) {
    if (codeIsModule()) await loadCode();
  } else if (!tests.text.includes("child_process")) {
    Object.assign(globalThis, { assert: require("node:assert") });
    share((await loadCode()).names);
  }
  // The factory of a mock that ran early sees only globals.
  const isWanted = (/** @type {string} */ name) => !(name in globalThis) && (!importsTheCode || /^mock/.test(name));
  tests.onStart = (names) => share(names, isWanted);
  const { names, exports } = await tests.run();
  if (request.codeLines && !(REACHED_END in globalThis)) {
    results.fail("The joined source ended before its last line, so the tests may not have run.");
  }
  // A call of the tests' own `test` looks like one that only registers a test.
  if (functions.some((one) => /^(test|it|describe|suite)$/.test(one.name) && one.is_used)) record({ ran: true });
  for (const { name } of unused.splice(0)) await run(name, names[name] ?? exports[name]);
  progress = "ended";
}

// node:test has a handler of its own, which fails the test that the error came from.
process.on("uncaughtException", (error) => process.listenerCount("uncaughtException") > 1 || crash(error));
main().catch(crash);
