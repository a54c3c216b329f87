// Jest's `jest` object: jest-mock's functions, and the mocking of whole modules.
"use strict";

const { createRequire } = require("node:module");
const { resolve } = require("node:path");

const TESTS = resolve("code.test.js");

/** What makes each mocked module, by its file or its built-in name. @type {Map<string, () => any>} */
const mocks = new Map();

/** @param {string} request @param {string} from */
function keyOf(request, from) {
  try {
    return createRequire(from)
      .resolve(request)
      .replace(/^node:/, "");
  } catch {
    return request;
  }
}

/** @param {string} request @param {string} from The file that asks. */
const mockOf = (request, from) => (mocks.size ? mocks.get(keyOf(request, from)) : undefined);

/** @param {string} request */
function requireActual(request) {
  const [key, mock] = [keyOf(request, TESTS), mockOf(request, TESTS)];
  mocks.delete(key);
  try {
    return createRequire(TESTS)(request);
  } finally {
    if (mock) mocks.set(key, mock);
  }
}

/** @type {any} */
let jest;

/** @param {any} jestMock The package. */
function makeJest(jestMock) {
  if (jest) return jest;
  const mocker = new jestMock.ModuleMocker(globalThis);
  const own = ["fn", "spyOn", "mocked", "isMockFunction", "replaceProperty"];
  const all = ["clearAllMocks", "resetAllMocks", "restoreAllMocks"];
  jest = Object.fromEntries([...own, ...all].map((name) => [name, mocker[name].bind(mocker)]));
  const mock = (/** @type {string} */ request, /** @type {(() => any) | undefined} */ factory) => {
    const make = factory ?? (() => mocker.generateFromMetadata(mocker.getMetadata(requireActual(request))));
    /** @type {any} */
    let made;
    // A call at the top level is run early, and then again in its place.
    if (!mockOf(request, TESTS)) mocks.set(keyOf(request, TESTS), () => (made ??= make()));
    return jest;
  };
  const unmock = (/** @type {string} */ request) => void mocks.delete(keyOf(request, TESTS));
  return Object.assign(jest, { mock, doMock: mock, unmock, requireActual, setTimeout() {} });
}

module.exports = { makeJest, mockOf };
