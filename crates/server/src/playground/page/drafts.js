// The user's work in one language and mode. Nothing replaces a draft: an example or a link becomes a new one when it is
// first edited, and so does a draft that another tab has changed meanwhile.

import { forget, namesAfter, recall, remember } from "./storage.js";

/**
 * @typedef {{name: string, text: string, failingLine?: number}} File
 * @typedef {{code: string, input: string, files?: {name: string, text: string}[]}} Content
 *   `input` is standard input, tests or cases
 * @typedef {{title: string, code: File, input: File, files: File[], number?: number, stored?: ?string}} Draft
 *   One that has no number is not stored
 */

/** @type {(title: string, content: Content) => Draft} */
export const draftOf = (title, { code, input, files = [] }) => ({
  title,
  code: { name: "", text: code },
  input: { name: "", text: input },
  files: files.map(({ name, text }) => ({ name, text })),
});

/** @type {(draft: Draft) => Content} */
export const contentOf = ({ code, input, files }) => ({
  code: code.text,
  input: input.text,
  files: files.map(({ name, text }) => ({ name, text })),
});

export class Drafts {
  #prefix;
  /** @type {Map<number, Draft>} The editor keeps an undo history for each file's object, so these are kept. */
  #loaded = new Map();
  /** @type {Draft} */
  current;

  /**
   * @param {string} place the language and the mode
   * @param {Draft} example what to show when there is no draft
   */
  constructor(place, example) {
    this.#prefix = `draft/${place}/`;
    this.current = example;
    this.#upgrade();
    const number = this.numbers().find((it) => `${it}` === recall(`${this.#prefix}current`)) ?? this.numbers().at(-1);
    if (number) this.open(number);
  }

  numbers() {
    const numbers = namesAfter(this.#prefix).map(Number);
    return numbers.filter(Number.isInteger).sort((a, b) => a - b);
  }

  /** @param {number} number */
  open(number) {
    const empty = { ...draftOf(`Draft ${number}`, { code: "", input: "" }), number };
    this.current = this.#loaded.get(number) ?? empty;
    this.#loaded.set(number, this.current);
    remember(`${this.#prefix}current`, `${number}`);
    this.refresh();
  }

  /** Takes over what another tab has stored. */
  refresh() {
    const draft = this.current;
    const stored = draft.number && recall(this.#prefix + draft.number);
    if (!stored || stored === draft.stored) return;
    const { code, input, files = [] } = /** @type {Content} */ (JSON.parse(stored));
    [draft.code.text, draft.input.text, draft.stored] = [code, input, stored];
    draft.files = files.map((file) => Object.assign(draft.files.find(({ name }) => name === file.name) ?? file, file));
  }

  save() {
    const draft = this.current;
    if (!draft.number || recall(this.#prefix + draft.number) !== draft.stored) {
      this.#loaded.delete(draft.number ?? 0);
      draft.number = (this.numbers().at(-1) ?? 0) + 1;
      draft.title = `Draft ${draft.number}`;
      this.#loaded.set(draft.number, draft);
    }
    remember(this.#prefix + draft.number, (draft.stored = JSON.stringify(contentOf(draft))));
    remember(`${this.#prefix}current`, `${draft.number}`);
  }

  /** @param {Draft} example what to show if no draft is left */
  deleteCurrent(example) {
    forget(this.#prefix + this.current.number);
    this.#loaded.delete(this.current.number ?? 0);
    this.current = example;
    const last = this.numbers().at(-1);
    if (last) this.open(last);
  }

  /** An earlier form has one draft, as two texts. */
  #upgrade() {
    const names = ["code", "input"].map((part) => this.#prefix + part);
    const [code, input] = names.map(recall);
    if (code === null) return;
    this.current = draftOf("", { code, input: input ?? "" });
    this.save();
    names.forEach(forget);
  }
}
