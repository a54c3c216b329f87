// What a key does to the text. Each function gives an edit, or nothing where the browser's own is right.

/**
 * @typedef {import("./grammars.js").Grammar} Grammar
 * @typedef {{text: string, start: number, end: number, grammar: Grammar}} Place the text, and what is selected
 * @typedef {{from: number, to: number, insert: string, select?: [number, number]}} Edit
 */

const CLOSERS = new Map(["()", "[]", "{}"].map(([open, close]) => [open, close]));

/** @type {(text: string, at: number) => number} */
const lineStart = (text, at) => (at === 0 ? 0 : text.lastIndexOf("\n", at - 1) + 1);
/** @param {string} line */
const margin = (line) => line.match(/^[ \t]*/)?.[0] ?? "";
/** @param {Place} place */
const lineBefore = ({ text, start }) => text.slice(lineStart(text, start), start);
/** @param {Place} place */
const unit = ({ grammar }) => grammar.indent ?? "    ";
/** @type {(at: number) => [number, number]} */
const caret = (at) => [at, at];

/**
 * Changes each line that the selection touches.
 * @param {Place} place
 * @param {(lines: string[]) => string[]} change
 * @returns {Edit}
 */
function onLines({ text, start, end }, change) {
  const from = lineStart(text, start);
  const to = `${text}\n`.indexOf("\n", end > start && text[end - 1] === "\n" ? end - 1 : end);
  const insert = change(text.slice(from, to).split("\n")).join("\n");
  const moved = Math.max(from, start + insert.length - (to - from));
  return { from, to, insert, select: start === end ? caret(moved) : [from, from + insert.length] };
}

/** @type {(place: Place) => Edit} */
export function indent(place) {
  const step = unit(place);
  if (place.start !== place.end) return onLines(place, (lines) => lines.map((line) => line && step + line));
  return { from: place.start, to: place.end, insert: step.slice(lineBefore(place).length % step.length) };
}

/** @type {(place: Place) => Edit} */
export function outdent(place) {
  const step = new RegExp(`^(?:\t| {1,${unit(place).replace("\t", "    ").length}})`);
  return onLines(place, (lines) => lines.map((line) => line.replace(step, "")));
}

/** @type {(place: Place) => Edit | undefined} */
export function toggleComment(place) {
  const { comment } = place.grammar;
  if (!comment) return;
  return onLines(place, (lines) => {
    const filled = lines.filter((line) => line.trim());
    if (filled.every((line) => line.trimStart().startsWith(comment))) {
      return lines.map((line) => margin(line) + line.trimStart().slice(comment.length).replace(/^ /, ""));
    }
    const column = filled.reduce((least, line) => Math.min(least, margin(line).length), Infinity);
    return lines.map((line) => (line.trim() ? `${line.slice(0, column)}${comment} ${line.slice(column)}` : line));
  });
}

/** @type {(place: Place) => Edit} */
export function newLine(place) {
  const { text, start, end, grammar } = place;
  const before = lineBefore(place);
  const closer = CLOSERS.get(before.trimEnd().slice(-1));
  const opens = closer || grammar.opens?.test(before.trimEnd());
  const insert = `\n${margin(before)}${opens ? unit(place) : ""}`;
  const rest = closer && text[end] === closer ? `\n${margin(before)}` : "";
  return { from: start, to: end, insert: insert + rest, select: caret(start + insert.length) };
}

/** @type {(place: Place) => Edit | undefined} */
export function backspace(place) {
  const { text, start, end } = place;
  if (start !== end || start === 0) return;
  if (text[start] && CLOSERS.get(text[start - 1]) === text[start]) return { from: start - 1, to: end + 1, insert: "" };
  const before = lineBefore(place);
  if (/^ +$/.test(before)) return { from: start - 1 - ((before.length - 1) % unit(place).length), to: end, insert: "" };
}

/** @type {(place: Place, character: string) => Edit | undefined} */
export function type(place, character) {
  const { text, start, end } = place;
  const closer = CLOSERS.get(character);
  if (closer && (start !== end || /^[\s)\]},;]?$/.test(text[end] ?? ""))) {
    return { from: start, to: end, insert: character + text.slice(start, end) + closer, select: [start + 1, end + 1] };
  }
  if (start !== end || ![...CLOSERS.values()].includes(character)) return;
  if (text[end] === character) return { from: start, to: end, insert: "", select: caret(start + 1) };
  const before = lineBefore(place);
  if (!before.trim() && before.endsWith(unit(place))) {
    return { from: start - unit(place).length, to: end, insert: character };
  }
}
