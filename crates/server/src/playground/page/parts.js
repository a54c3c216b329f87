// The parts that each kind of result is made of. All their text comes from untrusted code, and stays text.

import { make, present, spans } from "./dom.js";
import { Output } from "./output.js";

/**
 * @import {Child} from "./dom.js"
 * @typedef {"pass" | "fail" | "skip" | "busy"} Mark
 */

const ADVICE = /; limits\.(\w+) raises it/;

/** @type {(mark: Mark, title: string, detail?: ?string, figures?: string[]) => HTMLElement} */
export function banner(mark, title, detail, figures = []) {
  const numbers = make("span", "figures", ...figures.map((figure) => make("span", "", figure)));
  const element = make(
    "div",
    `banner ${mark}`,
    sign(mark),
    make("strong", "", title),
    numbers,
    detail && prose(detail),
  );
  return Object.assign(element, { role: "status" });
}

/**
 * The server's messages put code between backticks. Where one names a limit's field, a button opens that limit.
 * @param {string} text
 */
export function prose(text, className = "") {
  const parts = text.replace(ADVICE, "").split(/`([^`\n]+)`/);
  const element = make("p", className, spans(parts.map((part, index) => [index % 2 ? "quoted" : "", part])));
  const limit = text.match(ADVICE)?.[1];
  if (limit) element.append(" ", Object.assign(make("button", "link", "Raise the limit"), { name: limit }));
  return element;
}

/** @type {(mark: Mark, name: string, note: string, isOpen: boolean, body?: () => Child[]) => HTMLElement} */
export function row(mark, name, note, isOpen, body) {
  const heading = [sign(mark), make("code", "", name), make("span", "figures", note)];
  if (!body) return make("div", "row", make("div", "heading", ...heading));
  const content = make("div", "body");
  const element = Object.assign(make("details", "row", make("summary", "heading", ...heading), content), {
    open: isOpen,
  });
  // A report can have a thousand rows, so each is filled when it is first opened.
  const fill = () => content.hasChildNodes() || content.append(...present(body()));
  if (isOpen) fill();
  element.addEventListener("toggle", () => {
    fill();
    for (const mark of content.querySelectorAll("mark")) mark.parentElement?.scrollTo(0, mark.offsetTop - 50);
  });
  return element;
}

/** @param {{stdout: string, stderr: string}} printed */
export const streams = (printed) => (printed.stdout || printed.stderr) && Output.of(printed);

/** @param {string} text */
export const note = (text) => prose(text, "note");

/** @param {number} ms */
export const time = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(2)} s`);

/** @param {Mark} mark */
const sign = (mark) => Object.assign(make("span", `sign ${mark}`), { role: "img", ariaLabel: mark });
