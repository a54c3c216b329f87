// The request that a draft stands for.

import { Refusal } from "./api.js";
import { members, objectOf } from "./json.js";

/**
 * @import {Step} from "./json.js"
 * @import {Mode} from "./samples.js"
 */

export const MODES = {
  run: { path: "/api/code/execute", verb: "Run", input: "Standard input", hint: "" },
  verify: { path: "/verify", verb: "Verify", input: "Tests", hint: "They see the code's top-level names" },
  test: { path: "/api/test", verb: "Test", input: "Cases", hint: "The code never sees what is expected" },
};

/**
 * @param {Mode} mode
 * @param {import("./drafts.js").Draft} draft
 * @param {{language: string, version?: string, limits?: object}} choices
 * @returns {import("./api.js").Job}
 */
export function jobOf(mode, { code, input, files }, { language, version, limits }) {
  const own = {
    language,
    version,
    code: code.text,
    files: files.length ? files.map(({ name, text }) => ({ name, content: text })) : undefined,
    stdin: (mode === "run" && input.text) || undefined,
    tests: mode === "verify" ? input.text : undefined,
    limits,
  };
  const fields = members(JSON.stringify(own));
  const more = mode === "test" ? casesOf(input.text) : [];
  const [twice] = more.find(([name]) => fields.some(([taken]) => taken === name)) ?? [];
  if (twice) throw new Refusal("invalid_request", `The page sets \`${twice}\`, so the cases cannot. Remove it there.`);
  return { path: MODES[mode].path, body: objectOf([...fields, ...more]) };
}

/**
 * A list of cases, or an object with `tests` and the route's other fields. Each value stays as it was typed.
 * @param {string} text
 * @returns {[Step, string][]}
 */
function casesOf(text) {
  let value;
  try {
    value = JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch (error) {
    throw new Refusal("invalid_json", `The cases are not JSON. ${/** @type {Error} */ (error).message}`);
  }
  return value?.tests === undefined ? [["tests", text.trim()]] : members(text);
}
