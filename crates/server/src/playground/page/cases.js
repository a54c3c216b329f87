// One case of a report: its input, and its two values with their difference marked.

import { markOutputs, markValues } from "./diff.js";
import { make } from "./dom.js";
import { layOut, members } from "./json.js";
import { note, prose, row, streams, time } from "./parts.js";

/**
 * @import {Case, Report} from "./api.js"
 * @import {Marked} from "./diff.js"
 * @import {Child} from "./dom.js"
 */

/** The server sends a value that is too large as a string: its two ends, with this between them. */
const CUT = "[…]";
const SHOWN_CHARACTERS = 20_000;
/** @type {Record<string, string>} */
const VISIBLE = { " ": "·", "\t": "→", "\r": "␍", "\n": "↵\n" };

/** @type {(result: Case) => import("./parts.js").Mark} */
export const markOf = ({ passed, status }) => (passed ? "pass" : status === "skipped" ? "skip" : "fail");

/**
 * @param {Case} result
 * @param {string} text the same, as JSON
 * @param {Report} report
 * @param {boolean} isOpen
 */
export function caseRow(result, text, report, isOpen) {
  const { status, passed, message, truncated } = result;
  const values = Object.fromEntries(members(text));
  const [isFed, isWrong] = [report.mode === "stdin", status === "wrong_answer"];
  const isCut = (/** @type {string} */ value) => Boolean(truncated) && value[0] === '"' && value.includes(CUT);
  /** @type {(value?: string) => string} */
  const show = (value = "null") => (isCut(value) || (isFed && value[0] === '"') ? JSON.parse(value) : layOut(value));
  const { args = "null" } = values;
  const list = isCut(args) ? show(args).slice(1, -1) : members(args).map(([, value]) => layOut(value));
  const input = args === "null" ? show(values.input) : `${report.function}(${[list].flat().join(", ")})`;
  const name = result.name ?? (input.length > 200 ? `${input.slice(0, 200)}…` : input).replace(/\s+/g, " ").trim();

  function body() {
    const sides = [values.expected, values.actual].map((value) => value ?? "null");
    /** @type {Marked[]} */
    let marked;
    if (!isWrong || !message || sides.some(isCut)) marked = sides.map((side) => [show(side)]);
    else marked = isFed ? markOutputs(sides.map(show), message) : markValues(sides, message);
    const fields = [
      name === input.trim() ? [] : field("Input", "", [input], truncated),
      field("Expected", isWrong ? "expected" : "", marked[0], truncated),
      passed || isWrong ? field("Actual", isWrong ? "actual" : "", marked[1], truncated) : [],
    ];
    return [
      message && prose(message, "message"),
      make("dl", "", ...fields.flat()),
      streams({ stdout: isFed && (passed || isWrong) ? "" : result.stdout, stderr: result.stderr }),
      truncated && note("This case was too large for the answer, so parts were cut. All of it was judged."),
    ];
  }
  return row(markOf(result), `${result.index + 1}. ${name}`, time(result.durationMs), isOpen, body);
}

/** @type {(label: string, className: string, text: Marked, isTruncated?: boolean) => HTMLElement[]} */
function field(label, className, [before, marked, after = ""], isTruncated) {
  const visible = marked?.replace(/^\s+|(?<!\s)\s+$/g, (space) => space.replace(/./gs, (it) => VISIBLE[it] ?? it));
  const parts = isTruncated ? before.split(CUT) : [before];
  const start = parts.flatMap((part, index) => [index > 0 && omitted("cut by the server"), ...shortened(part)]);
  const mark = visible !== undefined && make("mark", "", ...shortened(visible));
  return [make("dt", "", label), make("dd", className, ...start, mark, ...shortened(after))];
}

/** @type {(text: string) => Child[]} */
function shortened(text) {
  const [half, hidden] = [SHOWN_CHARACTERS / 2, text.length - SHOWN_CHARACTERS];
  if (hidden <= 0) return [text];
  return [text.slice(0, half), omitted(`${hidden.toLocaleString("en")} characters are not shown`), text.slice(-half)];
}

/** @param {string} why */
const omitted = (why) => make("span", "omitted", `… ${why} …`);
