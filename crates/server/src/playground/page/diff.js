// Marks the difference that a case's message names. Only the server knows which differences count.

import { layOut, MARK, members, valueAt } from "./json.js";

/**
 * @import {Step} from "./json.js"
 * @typedef {[before: string, marked?: string, after?: string]} Marked
 */

const STEP = /\[(\d+)\]|\[("(?:[^"\\]|\\.)*")\]|\.([\p{L}\p{N}_]+)/gu;
const PATH = new RegExp(`^(?:${STEP.source})+(?=: )`, "u");
const WORD = /[\p{L}\p{N}_.]+|[^]/gu;

/**
 * @param {string[]} values the expected and the actual one, as JSON
 * @param {string} message
 * @returns {Marked[]}
 */
export function markValues(values, message) {
  const prefix = message.match(PATH)?.[0] ?? "";
  const what = message.slice(prefix ? prefix.length + 2 : 0);
  const path = [...prefix.matchAll(STEP)].map(([, index, quoted, key]) => (index ? +index : (key ?? unquote(quoted))));
  const [, member, fault] = what.match(/^([^]*) is (missing|not expected)$/) ?? [];
  /** @type {(value: string, side: number) => Step[] | undefined} */
  const pathIn = (value, side) => {
    if (what.startsWith("expected ")) return path;
    if (fault !== ["missing", "not expected"][side]) return undefined;
    const [start, all] = [member.replace(/\s|…$/g, ""), members(valueAt(value, path) ?? "")];
    const matches = (/** @type {string} */ text) => (member.endsWith("…") ? text.startsWith(start) : text === start);
    const found = all.findLast(([, item]) => matches(item.replace(/\s/g, "")));
    return found && [...path, found[0]];
  };
  const marked = values.map((value, side) => layOut(value, { marked: pathIn(value, side) }).split(MARK));
  const sides = /** @type {Marked[]} */ (marked);
  return sides.every(([, part]) => part?.startsWith('"')) ? narrow(sides) : sides;
}

/**
 * @param {string[]} texts the expected output and the actual one
 * @param {string} message
 * @returns {Marked[]}
 */
export function markOutputs(texts, message) {
  const [, unit, number, ...quoted] = message.match(/^(line|token|sorted line) (\d+): expected (.*), got (.*)$/) ?? [];
  if (!unit) return texts.map((text) => [text]);
  const found = texts.map((text, side) => {
    const pieces = [...text.matchAll(unit === "token" ? /\S+/g : /(?<=^|\n)[^\n]*/g)];
    if (unit !== "sorted line") return pieces[+number - 1];
    return pieces.find(([line]) => line.trimEnd() === unquote(quoted[side]));
  });
  const differsInText = found[0]?.[0].trimEnd() !== found[1]?.[0].trimEnd();
  const sides = texts.map((text, side) => {
    if (!found[side]) return /** @type {Marked} */ (unit === "sorted line" ? [text] : [text, "", ""]);
    const { 0: piece, index } = found[side];
    // An empty line that the other side lacks is one line break too many.
    const start = piece || found[1 - side] ? index : Math.max(index - 1, 0);
    const end = index + (differsInText ? piece.trimEnd() || piece : piece).length;
    return /** @type {Marked} */ ([text.slice(0, start), text.slice(start, end), text.slice(end)]);
  });
  return unit === "line" ? narrow(sides) : sides;
}

/**
 * Leaves out of both marks the words with which they begin and end alike.
 * @param {Marked[]} sides
 * @returns {Marked[]}
 */
function narrow(sides) {
  const [a, b] = sides.map(([, marked = ""]) => marked.match(WORD) ?? []);
  const shortest = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shortest && a[head] === b[head]) head++;
  while (head + tail < shortest && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return [a, b].map((words, side) => {
    const [[before, , after], end] = [sides[side], words.length - tail];
    return [before + words.slice(0, head).join(""), words.slice(head, end).join(""), words.slice(end).join("") + after];
  });
}

/**
 * A message quotes as Rust does, which is as JSON does but for rare characters.
 * @param {string} quoted
 * @returns {string}
 */
function unquote(quoted) {
  try {
    return JSON.parse(quoted);
  } catch {
    return quoted;
  }
}
