// Jest's and Mocha's globals, on node:test. `expect` and `jest.fn` are Jest's own packages where they are installed.
"use strict";

const { format } = require("node:util");
const { makeJest } = require("./mocks.js");

/** @type {any} */
const runner = new Proxy({}, { get: (_, name) => Reflect.get(require("node:test"), name) });

/** @param {string} name */
function installed(name) {
  try {
    return require(name);
  } catch {
    return undefined;
  }
}

/** A body with a parameter takes `done`, as in Jest, or uses it as node:test's context. @param {Function} [body] */
const adapt = (body) =>
  body &&
  ((/** @type {any} */ context) => {
    const parameter = /^[^(=]*\(?\s*([\w$]+)/.exec(String(body).replace(/^async\s+|^function[^(]*/g, ""))?.[1];
    if (!body.length || /^(t|ctx|context)$/.test(parameter ?? "")) return body.call({ timeout() {} }, context);
    return new Promise((resolve, reject) => {
      Promise.resolve(body((/** @type {any} */ error) => (error ? reject(error) : resolve(undefined)))).catch(reject);
    });
  });

/** @param {"describe" | "it"} kind @param {object} [options] */
function registrar(kind, options = {}) {
  const register = (/** @type {string} */ name, /** @type {Function} */ body) =>
    void runner[kind](String(name), options, adapt(body));
  const each = (/** @type {any[]} */ rows) => (/** @type {string} */ title, /** @type {Function} */ body) => {
    for (const row of rows) {
      const values = Array.isArray(row) ? row : [row];
      const name = format(title.replace(/%p/g, "%j"), ...values.slice(0, title.match(/%[sdifjop]/g)?.length ?? 0));
      register(
        name.replace(/\$(\w+)/g, (all, key) => String(row?.[key] ?? all)),
        () => body(...values),
      );
    }
  };
  return Object.assign(register, { each });
}

/** `only` runs the others too: a verdict covers every test. @param {"describe" | "it"} kind */
const family = (kind) =>
  Object.assign(registrar(kind), {
    only: registrar(kind),
    concurrent: registrar(kind),
    skip: registrar(kind, { skip: true }),
    todo: registrar(kind, { skip: true }),
  });

const hook = (/** @type {string} */ name) => (/** @type {Function} */ body) => runner[name](adapt(body));

/** @type {Record<string, () => any>} */
const GLOBALS = {
  describe: () => family("describe"),
  it: () => family("it"),
  test: () => family("it"),
  fdescribe: () => family("describe"),
  fit: () => family("it"),
  xdescribe: () => family("describe").skip,
  xit: () => family("it").skip,
  xtest: () => family("it").skip,
  before: () => hook("before"),
  beforeAll: () => hook("before"),
  beforeEach: () => hook("beforeEach"),
  after: () => hook("after"),
  afterAll: () => hook("after"),
  afterEach: () => hook("afterEach"),
  expect: () => installed("expect")?.expect ?? require("./expect.js"),
  jest: () => installed("jest-mock") && makeJest(installed("jest-mock")),
};

/** Each is made when it is first used, so that plain tests load none of this. @param {object} target */
module.exports = function defineOn(target) {
  for (const [name, make] of Object.entries(GLOBALS)) {
    const set = (/** @type {any} */ value) =>
      Reflect.defineProperty(target, name, { value, writable: true, configurable: true, enumerable: true }) && value;
    Object.defineProperty(target, name, { get: () => set(make()), set, configurable: true, enumerable: true });
  }
  return target;
};
