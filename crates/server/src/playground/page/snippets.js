// A job as code that sends it. No snippet holds the key: it reads one from the environment.

import { isExactNumber, urlOf } from "./api.js";

/** @typedef {(job: import("./api.js").Job, needsKey: boolean) => string} Writer */

const KEY = "TOLLBOX_API_KEY";
const WIDEST_LINE = 60;
const PYTHON_WORDS = { true: "True", false: "False", null: "None" };

/**
 * JSON, with each list or object on one line if it fits.
 * @param {unknown} value
 * @param {{step?: string, margin?: string, words?: Record<string, string>}} [style] `words` stand for true, false, null
 * @returns {string}
 */
export function layOut(value, { step = "  ", margin = "", words = {} } = {}) {
  if (typeof value !== "object" || value === null || isExactNumber(value)) {
    const text = JSON.stringify(value);
    return words[text] ?? text;
  }
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const inner = { step, margin: margin + step, words };
  const items = Object.entries(value).map(
    ([name, item]) => (open === "{" ? `${JSON.stringify(name)}: ` : "") + layOut(item, inner),
  );
  const line = open + items.join(", ") + close;
  if (line.length <= WIDEST_LINE) return line;
  return `${open}\n${items.map((item) => inner.margin + item).join(",\n")}\n${margin}${close}`;
}

/** @param {string} text */
const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @type {Writer} */
function curl({ path, body }, needsKey) {
  const key = needsKey ? `  -H "Authorization: Bearer $${KEY}" \\\n` : "";
  return `curl ${forShell(urlOf(path))} \\\n${key}  -d ${forShell(layOut(body, { margin: "  " }))}\n`;
}

/** @type {Writer} */
const python = ({ path, body }, needsKey) => `${needsKey ? "import os\n\n" : ""}import requests

response = requests.post(
    ${JSON.stringify(urlOf(path))},${needsKey ? `\n    headers={"Authorization": "Bearer " + os.environ["${KEY}"]},` : ""}
    json=${layOut(body, { step: "    ", margin: "    ", words: PYTHON_WORDS })},
)
print(response.text)
`;

/** @type {Writer} */
function typescript({ path, body }, needsKey) {
  const json = JSON.stringify(body);
  // An object literal would round such a number, or take such a name for its prototype.
  const text = /\d{16}|__proto__/.test(json)
    ? JSON.stringify(json)
    : `JSON.stringify(${layOut(body, { margin: "  " })})`;
  return `const response = await fetch(${JSON.stringify(urlOf(path))}, {
  method: "POST",${needsKey ? `\n  headers: { Authorization: \`Bearer \${process.env.${KEY}}\` },` : ""}
  body: ${text},
});
console.log(await response.text());
`;
}

/** @type {Record<string, Writer>} by the name of its grammar */
export const SNIPPETS = { curl, python, typescript };
