// The usual matchers, for a host's Node that lacks Jest's `expect` package. Any other fails, and says what to install.
"use strict";

const { AssertionError } = require("node:assert");
const { inspect, isDeepStrictEqual } = require("node:util");

/** As `toEqual` sees a value: without undefined fields or classes. @param {any} value @returns {any} */
function loosen(value) {
  if (Array.isArray(value)) return Array.from(value, loosen);
  if (Object.prototype.toString.call(value) !== "[object Object]") return value;
  const fields = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(fields.map(([key, item]) => [key, loosen(item)]));
}

const equal = (/** @type {any} */ a, /** @type {any} */ b) => isDeepStrictEqual(loosen(a), loosen(b));
const matches = (/** @type {string} */ text, /** @type {string | RegExp} */ pattern) =>
  typeof pattern === "string" ? text.includes(pattern) : pattern.test(text);

/** @param {Function} body @param {any} [expected] */
function throws(body, expected) {
  if (typeof body !== "function") throw new TypeError("toThrow needs a function");
  try {
    body();
    return false;
  } catch (/** @type {any} */ error) {
    if (typeof expected === "function") return error instanceof expected;
    return expected === undefined || matches(String(error?.message ?? error), expected.message ?? expected);
  }
}

/** @type {Record<string, (actual: any, ...expected: any[]) => boolean>} */
const MATCHERS = {
  toBe: Object.is,
  toEqual: equal,
  toStrictEqual: isDeepStrictEqual,
  toBeTruthy: Boolean,
  toBeFalsy: (actual) => !actual,
  toBeNull: (actual) => actual === null,
  toBeUndefined: (actual) => actual === undefined,
  toBeDefined: (actual) => actual !== undefined,
  toBeNaN: Number.isNaN,
  toBeGreaterThan: (actual, bound) => actual > bound,
  toBeGreaterThanOrEqual: (actual, bound) => actual >= bound,
  toBeLessThan: (actual, bound) => actual < bound,
  toBeLessThanOrEqual: (actual, bound) => actual <= bound,
  toBeCloseTo: (actual, expected, digits = 2) => actual === expected || Math.abs(actual - expected) < 10 ** -digits / 2,
  toBeInstanceOf: (actual, kind) => actual instanceof kind,
  toHaveLength: (actual, length) => actual.length === length,
  toContain: (actual, item) => (typeof actual === "string" ? actual : [...actual]).includes(item),
  toContainEqual: (actual, item) => [...actual].some((one) => equal(one, item)),
  toMatch: matches,
  toThrow: throws,
  toThrowError: throws,
};

/** @param {any} actual @param {boolean} wanted @param {"resolves" | "rejects"} [settles] @returns {any} */
const expectation = (actual, wanted, settles) =>
  new Proxy(
    {},
    {
      get(_, /** @type {string} */ name) {
        if (name === "not") return expectation(actual, !wanted, settles);
        if (name === "resolves" || name === "rejects") return expectation(actual, wanted, name);
        if (!Object.hasOwn(MATCHERS, name))
          throw new Error(`expect(…).${name} needs Jest's expect: run \`tollbox languages install javascript\``);
        return (/** @type {any[]} */ ...expected) => {
          const failure = new AssertionError({
            message: `${wanted ? "" : "not."}${name}(${expected.map((one) => inspect(one))})`,
          });
          const judge = (/** @type {any} */ value, holds = MATCHERS[name](value, ...expected)) => {
            if (holds !== wanted)
              throw Object.assign(failure, { message: `${failure.message} failed for ${inspect(value)}` });
          };
          if (settles !== "rejects") return settles ? actual.then(judge) : judge(actual);
          const rethrow = (/** @type {any} */ error) => () => {
            throw error;
          };
          return (typeof actual === "function" ? actual() : actual).then(
            (/** @type {any} */ value) => judge(value, !wanted),
            (/** @type {any} */ error) => judge(MATCHERS[name] === throws ? rethrow(error) : error),
          );
        };
      },
    },
  );

module.exports = (/** @type {any} */ actual) => expectation(actual, true);
