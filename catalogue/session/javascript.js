// A session's JavaScript kernel: runs the server's cells as the DevTools console would, and keeps their variables.
// With the argument `typescript`, it strips their types first.
//
// Descriptor 3 is the server's socket. A request is NUL-terminated fields: a count, that many NAME=VALUE fields, and
// the code. A reply is a line of JSON.
"use strict";

// A cell may declare globals with these names.
const { Buffer } = require("node:buffer");
const process = require("node:process");
const { setImmediate } = require("node:timers");

const { Session } = require("node:inspector");
const { Socket } = require("node:net");
const { promiseHooks } = require("node:v8");
const { watchInterrupts } = require("./interrupts.js");
const { exposeLoaders, toScript } = require("./modules.js");
const { describeError, errorLine, resultLine } = require("./replies.js");
const { stripTypes } = require("./typescript.js");

/** @typedef {import("node:inspector").Runtime.RemoteObject} RemoteObject */
/** @typedef {import("node:inspector").Runtime.EvaluateReturnType} Evaluation */
/** @typedef {{ number: number, previous: [string, string | undefined][] }} Cell */

const SERVER_DESCRIPTOR = 3;
const INTERRUPTED = { name: "Interrupted", message: "The cell was interrupted." };
const isTypeScript = process.argv.splice(2).includes("typescript");

const interrupts = watchInterrupts((number) => {
  if (current?.number === number) finish(current, errorLine(INTERRUPTED.name, INTERRUPTED.message), 1);
});
const server = new Socket({ fd: SERVER_DESCRIPTOR });
const session = new Session();
session.connect();
const unwrap = createUnwrapper();

/** @type {Cell | undefined} */
let current;
let cellCount = 0;
/**
 * Keeps scripts' promises alive. The inspector would report the loss of one from inside the garbage collector, where
 * calling JavaScript aborts Node.
 * @type {Map<string, Promise<unknown>>}
 */
const unsettled = new Map();

/** Returns a function that gives the value which one of the inspector's handles stands for. */
function createUnwrapper() {
  /** @type {{ value?: unknown }} */
  const holder = {};
  /** @type {string | undefined} */
  let objectId;
  // The inspector answers its own thread at once.
  Reflect.set(globalThis, "tollboxHolder", holder);
  session.post("Runtime.evaluate", { expression: "tollboxHolder" }, (_, { result }) => (objectId = result.objectId));
  Reflect.deleteProperty(globalThis, "tollboxHolder");

  return (/** @type {RemoteObject} */ remote) => {
    if (!remote.objectId && !remote.unserializableValue) return remote.value;
    session.post("Runtime.callFunctionOn", {
      objectId,
      functionDeclaration: "function (value) { this.value = value; }",
      arguments: [{ objectId: remote.objectId, unserializableValue: remote.unserializableValue }],
    });
    const { value } = holder;
    holder.value = undefined;
    return value;
  };
}

/**
 * Resolves with the last expression's value.
 * @param {string} script
 * @param {string} name
 * @returns {Promise<unknown>}
 */
function evaluate(script, name) {
  // `replMode` allows top-level await and redeclarations.
  const options = { expression: `${script}\n//# sourceURL=${name}`, replMode: true, objectGroup: name };
  return new Promise((resolve, reject) => {
    // The next promise is the script's own.
    const stopHook = promiseHooks.onInit((promise) => {
      stopHook();
      unsettled.set(name, promise);
    });
    session.post("Runtime.evaluate", options, (failure, answer) => {
      stopHook();
      unsettled.delete(name);
      // The script was terminated, and the interrupt ends its cell.
      if (failure) return;
      const { result, exceptionDetails: details } = /** @type {Evaluation} */ (answer);
      const value = unwrap(details?.exception ?? result);
      session.post("Runtime.releaseObjectGroup", { objectGroup: name });
      if (!details) return resolve(value);
      if (value instanceof SyntaxError && !value.stack?.includes(name)) {
        value.stack = `${value}\n    at ${name}:${details.lineNumber + 1}:${details.columnNumber + 1}`;
      }
      reject(value);
    });
  });
}

/**
 * @param {string[]} variables
 * @param {string} code
 */
async function run(variables, code) {
  /** @type {Cell} */
  const cell = (current = { number: ++cellCount, previous: [] });
  for (const variable of variables) {
    const [name] = variable.split("=", 1);
    cell.previous.unshift([name, process.env[name]]);
    process.env[name] = variable.slice(name.length + 1);
  }
  // Terminating a cell skips the `finally` blocks beneath it, so leave the socket's own code first.
  await undefined;
  interrupts.begin(cell.number);
  let line;
  let status = 0;
  try {
    exposeLoaders();
    const value = await evaluate(toScript(isTypeScript ? stripTypes(code) : code), `cell-${cell.number}`);
    line = value === undefined ? "" : resultLine(value);
  } catch (error) {
    const { name, message, traceback } = describeError(error);
    line = errorLine(name, message, traceback);
    status = 1;
  }
  // Node reports the cell's unhandled rejections, and any signal that ended its subprocess, before this.
  setImmediate(finish, cell, line, status);
}

/**
 * @param {Cell} cell
 * @param {string} line
 * @param {number} status
 */
function finish(cell, line, status) {
  if (cell !== current || !interrupts.end(cell.number)) return;
  current = undefined;
  for (const [name, value] of cell.previous) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  server.write(`${line}{"type":"end","status":${status}}\n`);
}

function serve() {
  /** @type {Buffer[]} */
  let chunks = [];
  /** @type {string[]} */
  const fields = [];
  server.on("data", (chunk) => {
    for (let end; (end = chunk.indexOf(0)) >= 0; chunk = chunk.subarray(end + 1)) {
      fields.push(Buffer.concat([...chunks, chunk.subarray(0, end)]).toString());
      chunks = [];
      if (fields.length === Number(fields[0]) + 2) {
        const request = fields.splice(0);
        run(request.slice(1, -1), request[request.length - 1]);
      }
    }
    chunks.push(chunk);
  });
  for (const event of ["end", "error"]) server.on(event, () => process.exit(0));
}

for (const stream of [process.stdout, process.stderr]) {
  // Node would queue what does not fit in the pipe, and the cell's end would overtake it.
  Reflect.get(stream, "_handle")?.setBlocking(true);
  // Reporting a failed write would fail in turn.
  stream.on("error", () => {});
}
for (const event of ["uncaughtException", "unhandledRejection"]) {
  process.on(event, (error) => process.stderr.write(`Uncaught ${describeError(error).traceback}\n`));
}
serve();
