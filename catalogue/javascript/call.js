// Function mode: calls one function with each case's arguments, and records its result or error.
"use strict";

const { writeSync } = require("node:fs");

const { readRequest, record, recordText, show } = require("./harness.js");
const { loadCode } = require("./loader.js");
const { ListNode, TreeNode, Unfit, decode, encodeResult, parse } = require("./values.js");

/**
 * @typedef {{name: string, type: string | null}} Parameter
 * @typedef {{name: string, class: string | null, marks: string[], parameters: Parameter[], returns: string | null, methods: Target[]}} Target
 * @typedef {{args: any[], names: string[] | null}} Case
 * @type {Case & {function: Target, resultFrom: number | null, more: Case[], separator: string}}
 */
const { function: target, resultFrom, more, separator, ...first } = parse(readRequest());
const isDesign = target.marks.includes("design");
// What LeetCode's code can use with no import: each name, with its library.
const SUPPLIED = {
  _: "lodash",
  Deque: "@datastructures-js/deque",
  MaxPriorityQueue: "@datastructures-js/priority-queue",
  MinPriorityQueue: "@datastructures-js/priority-queue",
  PriorityQueue: "@datastructures-js/priority-queue",
  Queue: "@datastructures-js/queue",
};
const exit = process.exit.bind(process);
const now = process.hrtime.bigint;

/** @param {import("./loader.js").Loaded} code @returns {Function} */
function find({ exports, names }) {
  const named = (/** @type {string} */ name) =>
    names[name] ?? exports?.[name] ?? Reflect.get(globalThis, name) ?? exports;
  if (target.class === null || isDesign) return named(target.name);
  const Owner = named(target.class);
  const receiver = target.marks.includes("static") ? Owner : new Owner();
  return receiver[target.name].bind(receiver);
}

/** @param {any} error */
function describe(error) {
  const types = [];
  for (let kind = Object(error); (kind = Object.getPrototypeOf(kind));) types.push(String(kind.constructor?.name));
  return { types: [...types, String(error?.name)], message: String(error?.message ?? error) };
}

/** @param {any[]} values @param {Target | undefined} callee @param {Record<string, any>} names */
const decodeAll = (values, callee, names) =>
  values.map((value, index) => (value === undefined ? value : decode(value, callee?.parameters[index]?.type, names)));

/**
 * A design problem: makes an object, and calls its methods in turn.
 * @param {any} Owner @param {Record<string, any>} names @param {Case} case
 */
function callMethods(Owner, names, { args: given }) {
  const [called, argumentLists] = /** @type {[string[], any[][]]} */ (given);
  const declared = (/** @type {string} */ name) => target.methods.find((method) => method.name === name);
  const instance = new Owner(...decodeAll(argumentLists[0], declared("constructor"), names));
  const results = called.slice(1).map((name, index) => {
    if (typeof instance[name] !== "function") throw new Unfit(`${target.name} has no method ${name}.`);
    const result = instance[name](...decodeAll(argumentLists[index + 1], declared(name), names));
    return encodeResult(result, declared(name)?.returns ?? null);
  });
  return `[${["null", ...results]}]`;
}

/** @param {Function} callee @param {Record<string, any>} names @param {Case} case */
async function callFunction(callee, names, { args: given, names: givenNames }) {
  const placed = givenNames ? target.parameters.map(({ name }) => given[givenNames.indexOf(name)]) : given;
  const args = decodeAll(placed, target, names);
  const result = await callee(...args);
  return resultFrom === null
    ? encodeResult(result, target.returns)
    : encodeResult(args[resultFrom], target.parameters[resultFrom]?.type);
}

/** @param {import("./loader.js").Loaded} code @param {Case} given */
async function call(code, given) {
  const callee = find(code);
  if (typeof callee !== "function") throw new Unfit(`${target.name} is not a function at the top level of the code.`);
  try {
    recordText(`{"returned":${await (isDesign ? callMethods : callFunction)(callee, code.names, given)}}`);
  } catch (error) {
    if (error instanceof Unfit) throw error;
    show(error);
    record({ threw: describe(error) });
  }
}

async function main() {
  Object.assign(globalThis, { ListNode, TreeNode });
  for (const [name, library] of Object.entries(SUPPLIED)) {
    const get = () => (name === "_" ? require(library) : require(library)[name]);
    const set = (/** @type {any} */ value) => Object.defineProperty(globalThis, name, { value, writable: true });
    Object.defineProperty(globalThis, name, { get, set, configurable: true });
  }
  const code = await loadCode();
  for (const given of [first, ...more]) {
    const began = now();
    await call(code, given);
    if (more.length > 0) {
      [1, 2].forEach((stream) => writeSync(stream, separator));
      recordText(`{"took":${(now() - began) / 1000n}}`);
    }
  }
}

process.once("beforeExit", () => record({ unfit: "The function's promise never settled." }));
main()
  .catch((error) => {
    if (!(error instanceof Unfit)) show(error);
    const kind = error instanceof SyntaxError ? "broken" : "unfit";
    record({ [kind]: error instanceof Unfit ? error.message : `The code failed before the call: ${error}` });
  })
  .then(() => exit(0));
