// Which of CodeMirror's languages colours and indents a text. Each is loaded when it is first needed.

import { HighlightStyle, indentUnit, LanguageDescription } from "@codemirror/language";
import { languages } from "@codemirror/language-data";
import { tags } from "@lezer/highlight";

/** For each of CodeMirror's languages, those of ours that it does not know by name and that look like it. */
const RELATIVES = {
  C: "hare nickle pike s-lang vala yorick",
  CoffeeScript: "civet",
  "Common Lisp": "common-lisp emacs-lisp newlisp picolisp",
  Clojure: "fennel hy",
  Gas: "assembly gnu-as mips",
  JavaScript: "jsonnet neko",
  Java: "beanshell",
  Pascal: "modula-2",
  Perl: "raku",
  Python: "coconut nim xonsh",
  Ruby: "elixir",
  Rust: "zig",
  Scheme: "racket",
  Shell: "awk dash elvish fish ksh make nushell tcsh",
  SQL: "duckdb",
  "VB.NET": "basic visual-basic",
};

/** @type {Record<string, string>} Any other language indents by four spaces. */
const INDENTS = { go: "\t", make: "\t", javascript: "  ", json: "  ", ruby: "  ", bash: "  ", typescript: "  " };

export const COLOURS = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--keyword)" },
  { tag: [tags.string, tags.regexp], color: "var(--string)" },
  { tag: [tags.number, tags.bool, tags.null, tags.atom], color: "var(--number)" },
  { tag: tags.comment, color: "var(--comment)" },
  { tag: [tags.function(tags.variableName), tags.function(tags.propertyName)], color: "var(--call)" },
  { tag: [tags.typeName, tags.className, tags.standard(tags.variableName)], color: "var(--type)" },
  { tag: [tags.meta, tags.macroName], color: "var(--meta)" },
]);

/**
 * @param {string} language one of ours, or `json`
 * @param {string} [file] the name of a file that may be in another language
 * @returns {Promise<import("@codemirror/state").Extension>}
 */
export async function loadSyntax(language, file) {
  const relative = Object.entries(RELATIVES).find(([, ours]) => ours.split(" ").includes(language))?.[0];
  const description = file
    ? LanguageDescription.matchFilename(languages, file)
    : LanguageDescription.matchLanguageName(languages, relative ?? language, false);
  // Without its colours, a text can still be edited.
  const support = await description?.load().catch(() => undefined);
  return [support ?? [], indentUnit.of(INDENTS[language] ?? "    ")];
}
