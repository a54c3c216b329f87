// JSON as text. Parsing it would turn 2.0 into 2, round long integers, and reorder keys that are numbers.

/**
 * @typedef {string | number} Step a key or an index
 * @typedef {{step?: string, margin?: string, words?: Record<string, string>, marked?: Step[]}} Style
 *   `words` stand for true, false and null. The value at the path `marked` is put between two `MARK`s
 */

/** JSON holds no control character unescaped. */
export const MARK = "\x01";
const WIDEST_LINE = 60;

/** @param {string} text */
const isContainer = (text) => "[{".includes(text[0]);

/**
 * The members of a list or an object, each with its index or key.
 * @param {string} text valid JSON
 */
export function members(text) {
  /** @type {[Step, string][]} */
  const found = [];
  let [depth, start, isInString] = [0, 0, false];
  /** @type {string | undefined} */
  let key;
  for (const { 0: sign, index } of text.matchAll(/\\.|["[\]{},:]/g)) {
    if (sign === '"') isInString = !isInString;
    if (sign === '"' || isInString) continue;
    if ("[{".includes(sign)) {
      if (++depth === 1) start = index + 1;
    } else if (("]}".includes(sign) ? depth-- : depth) === 1) {
      const part = text.slice(start, index).trim();
      if (part && sign !== ":") found.push([key ?? found.length, part]);
      [key, start] = [sign === ":" ? JSON.parse(part) : undefined, index + 1];
    }
  }
  return found;
}

/**
 * @param {string | undefined} text
 * @param {Step[]} path
 */
export const valueAt = (text, path) =>
  path.reduce((outer, step) => outer && members(outer).findLast(([own]) => own === step)?.[1], text);

/** @param {[Step, string][]} fields */
export const objectOf = (fields) => `{${fields.map(([key, value]) => `${JSON.stringify(key)}:${value}`).join(",")}}`;

/**
 * With each list or object on one line if it fits, and so is any list of numbers.
 * @param {string} text
 * @param {Style} style
 * @returns {string}
 */
export function layOut(text, { marked, ...style } = {}) {
  const { step = "  ", margin = "", words = {} } = style;
  if (marked?.length === 0) return MARK + layOut(text, style) + MARK;
  // Other languages lack JSON's `\/`.
  if (!isContainer(text)) return text[0] === '"' ? JSON.stringify(JSON.parse(text)) : (words[text] ?? text);
  const [open, close] = text[0] === "[" ? "[]" : "{}";
  const items = members(text).map(([key, item]) => {
    const inner = { ...style, margin: margin + step, marked: marked?.[0] === key ? marked.slice(1) : undefined };
    return (open === "{" ? `${JSON.stringify(key)}: ` : "") + layOut(item, inner);
  });
  const line = open + items.join(", ") + close;
  if (line.length <= WIDEST_LINE || !/["[{]/.test(line.slice(1))) return line;
  return `${open}\n${items.map((item) => margin + step + item).join(",\n")}\n${margin}${close}`;
}
