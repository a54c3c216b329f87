// The server's routes, and the parts of their answers that the page reads.

/**
 * @typedef {{name: string, title: string, versions: string[], modes: string[], verify: boolean, packages: string[],
 *   example: string, main: string, names: Record<string, Names>, verifyExample: ?string[]}} Language
 * @typedef {{code?: string[], input?: string[]}} Names What the server may save the text of each editor as
 * @typedef {{name: string, mediaType: string, encoding: "utf8" | "base64", content: string}} Artifact
 * @typedef {{stdout: string, stderr: string, exitCode: number, durationMs: number}} Compile
 * @typedef {Compile & {status: string, message: ?string, truncated: boolean, memoryKb: number, compile?: Compile,
 *   artifacts?: Artifact[], warnings?: string[]}} Outcome
 * @typedef {Outcome & {verdict: string, reason: string, tests: {name: string, result: string, message: ?string}[]}}
 *   Verification
 * @typedef {{index: number, name: ?string, passed: boolean, status: string, stdout: string, stderr: string,
 *   message: ?string, durationMs: number, truncated?: boolean}} Case Its values are read from the answer's text
 * @typedef {{verdict: string, total: number, passed: number, mode: string, function: ?string, results: Case[],
 *   compile?: Compile, warnings?: string[]}} Report
 * @typedef {{path: string, body: string}} Job
 * @typedef {(stream: string, text: string) => void} Listener
 */

/** The longest that reading events may keep the page from answering a click. */
const BUSY_MS = 20;

/** Nothing ran, and nothing was charged. After any other error, either may have happened. */
export class Refusal extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * Relative to the page, which a proxy may serve under a prefix.
 * @param {string} path
 */
export const urlOf = (path) => new URL(`.${path}`, location.href).href;

/** @returns {Promise<Language[]>} */
export const loadLanguages = () => get("/playground/languages.json");

/** @returns {Promise<Record<string, string>>} the price of each path that has one */
export const loadPrices = () => get("/playground/prices.json");

/** @type {(key: string) => Promise<string>} */
export const loadBalance = async (key) => (await get("/api/credits", key)).data.balance;

/**
 * Runs a job, and gives the text of its answer. `listen` hears the output as it comes, on the routes that stream.
 * @param {Job} job
 * @param {{key: string, idempotencyKey?: string, signal: AbortSignal, listen: Listener}} options
 */
export async function send({ path, body }, { key, idempotencyKey, signal, listen }) {
  const headers = new Headers({ accept: "text/event-stream, application/json", ...authorization(key) });
  if (idempotencyKey) headers.set("idempotency-key", idempotencyKey);
  const response = await fetch(urlOf(path), { method: "POST", headers, body, signal });
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
    return textOf(response);
  }
  for await (const { event, text } of events(response.body)) {
    signal.throwIfAborted();
    if (event === "result") return text;
    if (event === "error") throw errorOf(JSON.parse(text));
    if (event === "stdout" || event === "stderr") listen(event, JSON.parse(text).text);
  }
  throw new Error("The connection ended before the result came.");
}

/** @type {(path: string, key?: string) => Promise<any>} */
const get = async (path, key = "") =>
  JSON.parse(await textOf(await fetch(urlOf(path), { headers: authorization(key), cache: "no-store" })));

/** @type {(key: string) => Record<string, string>} */
function authorization(key) {
  if (/[^ -~]/.test(key)) throw new Refusal("unauthorized", "The API key has a character that no key has.");
  return key ? { authorization: `Bearer ${key}` } : {};
}

/** @param {Response} response */
async function textOf(response) {
  if (response.ok && response.headers.get("content-type")?.includes("json")) return response.text();
  const answer = await response.json().catch(() => undefined);
  // Any other form is a proxy's, which cannot know what the server did.
  if (answer?.success === false && answer.code) throw errorOf(answer);
  throw new Error(`The answer was a ${response.status}, and not from tollbox.`);
}

/** @param {{code: string, error: string}} answer */
const errorOf = ({ code, error }) => (code === "settlement_pending" ? new Error(error) : new Refusal(code, error));

/** @param {ReadableStream<BufferSource>} body */
async function* events(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let [event, unfinished, restedAt] = ["", "", performance.now()];
  for (let piece; !(piece = await reader.read()).done;) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event:")) event = line.slice(6).trim();
      if (line.startsWith("data:")) yield { event, text: line.slice(5) };
      if (performance.now() - restedAt > BUSY_MS && !document.hidden) {
        await new Promise((resolve) => setTimeout(resolve));
        restedAt = performance.now();
      }
    }
  }
}
