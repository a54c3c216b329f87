// Function mode: calls one function with one case's arguments, and records its result or error.
"use strict";

const { readRequest, record, recordText, show } = require("./harness.js");
const { loadCode } = require("./loader.js");
const { ListNode, TreeNode, Unfit, decode, encodeResult, parse } = require("./values.js");

/**
 * @typedef {{name: string, type: string | null}} Parameter
 * @typedef {{name: string, class: string | null, marks: string[], parameters: Parameter[], returns: string | null}} Target
 * @type {{function: Target, args: any[], names: string[] | null, resultFrom: number | null}}
 */
const { function: target, args: given, names: givenNames, resultFrom } = parse(readRequest());
const exit = process.exit.bind(process);

/** @param {import("./loader.js").Loaded} code @returns {Function} */
function find({ exports, names }) {
  const named = (/** @type {string} */ name) =>
    names[name] ?? exports?.[name] ?? Reflect.get(globalThis, name) ?? exports;
  if (target.class === null) return named(target.name);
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

async function main() {
  Object.assign(globalThis, { ListNode, TreeNode });
  const code = await loadCode();
  const callee = find(code);
  if (typeof callee !== "function") throw new Unfit(`${target.name} is not a function at the top level of the code.`);
  const placed = givenNames ? target.parameters.map(({ name }) => given[givenNames.indexOf(name)]) : given;
  const args = placed.map((value, index) =>
    value === undefined ? value : decode(value, target.parameters[index]?.type, code.names),
  );
  let result;
  try {
    result = await callee(...args);
  } catch (error) {
    show(error);
    return record({ threw: describe(error) });
  }
  const judged =
    resultFrom === null
      ? encodeResult(result, target.returns)
      : encodeResult(args[resultFrom], target.parameters[resultFrom]?.type);
  recordText(`{"returned":${judged}}`);
}

process.once("beforeExit", () => record({ unfit: "The function's promise never settled." }));
main()
  .catch((error) => {
    if (!(error instanceof Unfit)) show(error);
    const kind = error instanceof SyntaxError ? "broken" : "unfit";
    record({ [kind]: error instanceof Unfit ? error.message : `The code failed before the call: ${error}` });
  })
  .then(() => exit(0));
