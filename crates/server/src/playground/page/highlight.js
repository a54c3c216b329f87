// Splits source code into coloured pieces, by a grammar of `grammars.js`.

/** @typedef {import("./grammars.js").Grammar} Grammar */

/** Longer code is left plain, so that typing stays quick. */
const LONGEST_COLOURED = 200_000;
const NUMBER = /0[xXbBoO][\da-fA-F_]+|\d[\d_]*(?:\.\d[\d_]*)?(?:[eE][+-]?\d+)?\w*/;
const CONSTANTS = /^(?:true|false|null|nil|nullptr|undefined|none|nan)$/i;

/** @type {WeakMap<Grammar, {pattern: RegExp, keywords: Set<string>}>} */
const compiled = new WeakMap();

/** @param {string} text */
const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** @param {Grammar} grammar */
function compile(grammar) {
  // What is left open runs to the end of its line or of the code, so no pattern looks far ahead and then fails.
  const end = "(?![^])";
  const comments = [
    ...(grammar.blocks ?? []).map(([open, close]) => `${literally(open)}[^]*?(?:${literally(close)}|${end})`),
    ...(grammar.comment ? [`${grammar.comment === "#" ? "(?<![$#{])" : ""}${literally(grammar.comment)}.*`] : []),
  ];
  const strings = [
    ...(grammar.longQuotes ?? []).map(literally).map((quote) => `${quote}(?:\\\\[^]?|[^\\\\])*?(?:${quote}|${end})`),
    ...[...(grammar.quotes ?? "\"'")].map((quote) => `${quote}(?:\\\\.|[^${quote}\\\\\\n])*${quote}?`),
    ...(grammar.characters ? ["'(?:\\\\.[^'\\n]{0,8}|[^'\\\\\\n])'"] : []),
  ];
  const kinds = {
    meta: grammar.meta?.source,
    comment: comments.join("|"),
    string: strings.join("|"),
    variable: grammar.variable?.source,
    number: NUMBER.source,
    word: (grammar.word ?? /[A-Za-z_\u00c0-\uffff][\w\u00c0-\uffff]*/).source,
  };
  const groups = Object.entries(kinds).flatMap(([kind, source]) => (source ? [`(?<${kind}>${source})`] : []));
  const result = { pattern: new RegExp(groups.join("|"), "gm"), keywords: new Set(grammar.keywords?.split(/\s+/)) };
  compiled.set(grammar, result);
  return result;
}

/**
 * Gives all of `code`, as pairs of a class (or none) and text.
 * @param {string} code
 * @param {Grammar | undefined} grammar
 * @returns {Generator<[string, string]>}
 */
export function* highlight(code, grammar) {
  let done = 0;
  if (grammar && code.length <= LONGEST_COLOURED) {
    const { pattern, keywords } = compiled.get(grammar) ?? compile(grammar);
    for (const { 0: text, index, groups = {} } of code.matchAll(pattern)) {
      const [before, after] = [code[index - 1], code[index + text.length]];
      let kind = Object.keys(groups).find((name) => groups[name] !== undefined) ?? "";
      if (kind === "word") {
        if (before !== "." && keywords.has(grammar.anyCase ? text.toLowerCase() : text)) kind = "keyword";
        else if (CONSTANTS.test(text)) kind = "number";
        else if (grammar.callsFirst ? before === "(" : after === "(") kind = "call";
        else if (/^[A-Z]\w*[a-z]/.test(text) && !grammar.anyCase) kind = "type";
        else continue;
      }
      if (index > done) yield ["", code.slice(done, index)];
      yield [kind, text];
      done = index + text.length;
    }
  }
  if (done < code.length) yield ["", code.slice(done)];
}
