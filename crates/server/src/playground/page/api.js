// The server's routes, and the parts of their answers that the page reads.

/**
 * @typedef {{name: string, title: string, versions: string[], modes: string[], verify: boolean, packages: string[],
 *   example: string, main: string}} Language
 * @typedef {{name: string, mediaType: string, encoding: "utf8" | "base64", content: string}} Artifact
 * @typedef {{stdout: string, stderr: string, exitCode: number, durationMs: number}} Compile
 * @typedef {Compile & {status: string, message: ?string, truncated: boolean, memoryKb: number, compile?: Compile,
 *   artifacts?: Artifact[]}} Outcome
 * @typedef {Outcome & {verdict: string, reason: string, tests: {name: string, result: string, message: ?string}[]}}
 *   Verification
 * @typedef {{index: number, name: ?string, passed: boolean, status: string, input: unknown, args?: unknown[],
 *   expected: unknown, actual: unknown, stdout: string, stderr: string, message: ?string, durationMs: number}} Case
 * @typedef {{verdict: string, total: number, passed: number, mode: string, function: ?string, results: Case[],
 *   compile?: Compile}} Report
 * @typedef {{path: string, body: Record<string, unknown>}} Job
 * @typedef {(stream: string, text: string) => void} Listener
 */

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

/** Not every browser has these yet. */
const EXACT = /** @type {{rawJSON?: (text: string) => unknown, isRawJSON?: (value: unknown) => boolean}} */ (JSON);

/**
 * Keeps every digit of an integer that a JavaScript number cannot hold.
 * @param {string} text
 */
export function parseExactly(text) {
  /** @type {(name: string, value: unknown, context?: {source: string}) => unknown} */
  const keep = (_, value, context) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context && EXACT.rawJSON
      ? EXACT.rawJSON(context.source)
      : value;
  return JSON.parse(text, keep);
}

/** @param {unknown} value */
export const isExactNumber = (value) => EXACT.isRawJSON?.(value) ?? false;

/** @returns {Promise<[Language[], Record<string, string>]>} the languages, and the price of each path that has one */
export async function loadOffer() {
  const paths = ["/api/languages", "/playground/prices.json"];
  const [languages, prices] = await Promise.all(paths.map(async (path) => answerOf(await fetch(urlOf(path)))));
  return [languages.data.languages, prices];
}

/**
 * Runs a job, and gives its answer. `listen` hears the output as it comes, on the routes that stream.
 * @param {Job} job
 * @param {{key: string, signal: AbortSignal, listen: Listener}} options
 */
export async function send({ path, body }, { key, signal, listen }) {
  if (/[^ -~]/.test(key)) throw new Refusal("unauthorized", "The API key has a character that no key has.");
  const headers = { accept: "text/event-stream, application/json", ...(key && { authorization: `Bearer ${key}` }) };
  const response = await fetch(urlOf(path), { method: "POST", headers, body: JSON.stringify(body), signal });
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
    return answerOf(response);
  }
  for await (const { event, data } of events(response.body)) {
    if (event === "result") return data;
    if (event === "error") throw new Refusal(data.code, data.error);
    if (event === "stdout" || event === "stderr") listen(event, data.text);
  }
  throw new Error("The connection ended before the result came.");
}

/** @param {Response} response */
async function answerOf(response) {
  const isJson = response.headers.get("content-type")?.includes("json");
  const answer = isJson ? parseExactly(await response.text()) : undefined;
  if (response.ok && answer) return answer;
  throw new Refusal(answer?.code ?? "internal", answer?.error ?? `The server answered ${response.status}.`);
}

/** @param {ReadableStream<BufferSource>} body */
async function* events(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let [event, unfinished] = ["", ""];
  for (let piece; !(piece = await reader.read()).done;) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event:")) event = line.slice(6).trim();
      if (line.startsWith("data:")) yield { event, data: JSON.parse(line.slice(5)) };
    }
  }
}
