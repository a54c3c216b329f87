// What a program printed, as a terminal would show it. Only the ends of a long output go on the page, since laying out
// all of it would freeze the tab.

import { make, spans } from "./dom.js";

/** @typedef {[stream: string, text: string]} Piece */

const HEAD = { characters: 20_000, lines: 300 };
const TAIL = { characters: 30_000, lines: 700 };
const REDRAW_MS = 100;
// A control sequence, a title or a link, or a carriage return that does not end a line.
// eslint-disable-next-line no-control-regex
const CONTROL = /(\x1b\[[0-?]*[ -/]*(?:[@-~]|$)|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b[(]?[^]?|\r+(?!\n))/;

export class Output {
  element = make("pre", "output");
  /** @type {Piece[]} */
  #pieces = [];
  #redraw = 0;

  /** @param {{stdout: string, stderr: string}} printed */
  static of({ stdout, stderr }) {
    const output = new Output();
    output.#pieces.push(["stdout", stdout], ["stderr", stderr]);
    return output.draw();
  }

  /** @type {(stream: string, text: string, draw: () => void) => void} `draw` is called a moment later */
  add(stream, text, draw) {
    const last = this.#pieces.at(-1);
    if (last?.[0] === stream) last[1] += text;
    else this.#pieces.push([stream, text]);
    this.#redraw ||= setTimeout(draw, REDRAW_MS);
  }

  /** @param {string} [stream] both, by default */
  text(stream) {
    return this.#pieces.map(([own, text]) => (own === (stream ?? own) ? text : "")).join("");
  }

  draw() {
    clearTimeout(this.#redraw);
    this.#redraw = 0;
    const text = this.text();
    const headEnd = text.slice(0, HEAD.characters).split("\n", HEAD.lines).join("\n").length;
    const tailStart = text.length - text.slice(-TAIL.characters).split("\n").slice(-TAIL.lines).join("\n").length;
    const part = (/** @type {number} */ start, end = text.length) => spans(interpret(slice(this.#pieces, start, end)));
    if (tailStart <= headEnd + 1) this.element.replaceChildren(part(0));
    else this.element.replaceChildren(part(0, headEnd), omission(text, tailStart - headEnd), part(tailStart));
    return this.element;
  }
}

/** @type {(text: string, count: number) => HTMLElement} */
function omission(text, count) {
  const save = make("button", "link", "Save the output");
  save.addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([text]));
    Object.assign(make("a"), { href, download: "output.txt" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return make("span", "omitted", `${count.toLocaleString("en")} characters are not shown. `, save);
}

/** @type {(pieces: Piece[], start: number, end: number) => Generator<Piece>} */
function* slice(pieces, start, end) {
  let at = 0;
  for (const [stream, text] of pieces) {
    if (at < end && at + text.length > start) yield [stream, text.slice(Math.max(start - at, 0), end - at)];
    at += text.length;
  }
}

/**
 * Turns colours into classes, and lets text after a carriage return replace its line. Other sequences are dropped.
 * @param {Iterable<Piece>} pieces
 */
function interpret(pieces) {
  /** @type {[className: string, text: string][]} */
  const shown = [];
  let [style, isReturned] = [{ colour: "", weight: "" }, false];
  for (const [stream, text] of pieces) {
    for (const part of text.split(CONTROL).filter(Boolean)) {
      if (part[0] === "\x1b") style = part.endsWith("m") ? restyle(style, part.slice(2, -1)) : style;
      else if (/^\r+$/.test(part)) isReturned = true;
      else {
        if (isReturned && !/^\r*\n/.test(part)) eraseLine(shown);
        isReturned = false;
        shown.push([[stream, style.colour, style.weight].filter(Boolean).join(" "), part]);
      }
    }
  }
  return shown;
}

/** @param {[string, string][]} shown */
function eraseLine(shown) {
  while (shown.at(-1)?.[1].includes("\n") === false) shown.pop();
  const last = shown.at(-1);
  if (last) last[1] = last[1].slice(0, last[1].lastIndexOf("\n") + 1);
}

/**
 * Knows bold and the eight colours of text. The page's own shades stand for them, and are readable in both themes.
 * @param {{colour: string, weight: string}} style
 * @param {string} parameters
 */
function restyle({ colour, weight }, parameters) {
  const codes = parameters.split(";").map(Number);
  for (let code; (code = codes.shift()) !== undefined;) {
    if (code === 0 || code === 22) weight = "";
    if (code === 0 || code === 38 || code === 39) colour = "";
    if (code === 1) weight = "bold";
    if (/^[39][0-7]$/.test(`${code}`)) colour = `ansi-${code % 10}`;
    if (code === 38 || code === 48) codes.splice(0, codes[0] === 5 ? 2 : 4);
  }
  return { colour, weight };
}
