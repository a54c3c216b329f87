// Between JavaScript's values and the API's bytes.
import { TollboxError } from "./error.js";

type Fields = Record<string, unknown>;

/** The fields whose objects may have `files` of their own. */
const NESTING = ["jobs", "tests", "checker", "interactor"];

export function encode(fields: object): string {
  return JSON.stringify(withApiFiles(fields), (name, value: unknown) => {
    // JSON.stringify would send null, and a right answer would then fail.
    if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`${name}: JSON has no ${value}`);
    return value;
  });
}

/** The answer's `data`, or all of an answer that has none. */
export function decode<T>(text: string): T {
  try {
    return unwrap(JSON.parse(text) as object);
  } catch (cause) {
    throw new TollboxError(`the server does not answer as tollbox does: ${text.slice(0, 200)}`, "bad_answer", {
      cause,
    });
  }
}

export const unwrap = <T>(answer: object): T => ("data" in answer ? answer.data : answer) as T;

/** One segment of a URL's path, whatever the text. A bare `..` would lead to another route. */
export const segment = (text: string): string => encodeURIComponent(/^\.*$/.test(text) ? `./${text}` : text);

/** The name and the data of each server-sent event. */
export async function* events(body: AsyncIterable<Uint8Array>): AsyncGenerator<[string, string]> {
  const decoder = new TextDecoder();
  let [name, partial] = ["", ""];
  for await (const chunk of body) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event: ")) name = line.slice("event: ".length);
      else if (line.startsWith("data: ")) yield [name, line.slice("data: ".length)];
    }
  }
}

function withApiFiles(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withApiFiles);
  if (typeof value !== "object" || value === null) return value;
  const fields: Fields = { ...value };
  if (fields.files && !Array.isArray(fields.files)) {
    fields.files = Object.entries(fields.files).map(([name, content]: [string, string | Uint8Array]) =>
      typeof content === "string" ? { name, content } : { name, content: base64(content), encoding: "base64" },
    );
  }
  if (fields.archive instanceof Uint8Array) fields.archive = base64(fields.archive);
  for (const name of NESTING) fields[name] = withApiFiles(fields[name]);
  return fields;
}

function base64(bytes: Uint8Array): string {
  // A multiple of three, so that only the last part is padded, and few enough to be one call's arguments.
  const step = 3 << 13;
  const parts = Array.from({ length: Math.ceil(bytes.length / step) }, (_, index) =>
    btoa(String.fromCharCode(...bytes.subarray(index * step, (index + 1) * step))),
  );
  return parts.join("");
}
