// A job as code that sends it. No snippet holds the key: it reads one from the environment.

import { urlOf } from "./api.js";
import { layOut } from "./json.js";

/** @typedef {(job: import("./api.js").Job, needsKey: boolean) => string} Writer */

const KEY = "TOLLBOX_API_KEY";
const PYTHON_WORDS = { true: "True", false: "False", null: "None" };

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

/** @type {Writer} It has no top-level `await`, which a CommonJS project refuses. */
function typescript({ path, body }, needsKey) {
  // An object literal would change a number such as 2.0, reorder keys, or take a name for its prototype.
  const isExact = layOut(JSON.stringify(JSON.parse(body))) === layOut(body) && !body.includes("__proto__");
  const text = isExact ? `JSON.stringify(${layOut(body, { margin: "  " })})` : JSON.stringify(body);
  return `fetch(${JSON.stringify(urlOf(path))}, {
  method: "POST",${needsKey ? `\n  headers: { Authorization: \`Bearer \${process.env.${KEY}}\` },` : ""}
  body: ${text},
})
  .then((response) => response.text())
  .then(console.log);
`;
}

/** @type {Record<string, Writer>} by the name of its language */
export const SNIPPETS = { bash: curl, python, typescript };
