// The two editors, and the tabs of a draft's files.

import { find, make } from "./dom.js";
import { Editor } from "./editor.js";

/**
 * @import {Draft, File} from "./drafts.js"
 * @typedef {{language: string, codeTitle: string, inputTitle: string, inputLanguage: string}} Labels
 */

export class Sources {
  #onEdit;
  #code;
  #input;
  /** @type {{draft: Draft, labels: Labels, file: File} | undefined} */
  #shown;

  /** @param {() => void} onEdit */
  constructor(onEdit) {
    this.#onEdit = () => {
      this.#files().forEach((file) => delete file.failingLine);
      onEdit();
    };
    this.#code = new Editor(find("code", HTMLElement), this.#onEdit);
    this.#input = new Editor(find("input", HTMLElement), this.#onEdit);
    find("add-file", HTMLElement).addEventListener("click", () => this.#name({ name: "", text: "" }));
  }

  /** @type {(draft: Draft, labels: Labels, file?: File) => void} */
  show(draft, labels, file = this.#shown?.file) {
    const tabs = [draft.code, ...draft.files];
    this.#shown = { draft, labels, file: file && tabs.includes(file) ? file : draft.code };
    this.#code.open(this.#shown.file, this.#shown.file.name || "Code", labels.language);
    this.#input.open(draft.input, labels.inputTitle, labels.inputLanguage);
    find("files", HTMLElement).replaceChildren(...tabs.map((it) => this.#tab(it, it.name || labels.codeTitle)));
    find("input-title", HTMLElement).textContent = labels.inputTitle;
  }

  /**
   * Marks in each file the line that `report` blames.
   * @param {string} report what the run said of its failure
   * @param {import("./api.js").Names} names
   */
  markFailure(report, { code = [], input = [] } = {}) {
    const { draft } = this.#shown ?? {};
    for (const file of this.#files()) {
      const names = file === draft?.code ? code : file === draft?.input ? input : [file.name];
      file.failingLine = names.map((name) => blamedLine(report, name)).find(Boolean);
    }
    [this.#code, this.#input].forEach((editor) => editor.markFailure());
  }

  #files() {
    const { draft } = this.#shown ?? {};
    return draft ? [draft.code, draft.input, ...draft.files] : [];
  }

  /** @param {File} [file] */
  #select(file) {
    if (this.#shown) this.show(this.#shown.draft, this.#shown.labels, file);
    this.#code.focus();
  }

  /** @type {(file: File, title: string) => HTMLElement} */
  #tab(file, title) {
    const [isOpen, open] = [file === this.#shown?.file, make("button", "", title)];
    open.ariaCurrent = `${isOpen}`;
    open.addEventListener("click", () => (isOpen && file.name ? this.#name(file) : this.#select(file)));
    if (!file.name || !isOpen) return make("span", "file", open);
    open.title = "Rename";
    const remove = Object.assign(make("button", "", "×"), { ariaLabel: `Delete ${title}` });
    remove.addEventListener("click", () => {
      if (!this.#shown || (file.text && !confirm(`Delete ${title}?`))) return;
      this.#shown.draft.files = this.#shown.draft.files.filter((other) => other !== file);
      this.#onEdit();
      this.#select();
    });
    return make("span", "file", open, remove);
  }

  /**
   * Asks for a file's name, and adds the file if it is new.
   * @param {File} file
   */
  #name(file) {
    if (!this.#shown) return;
    const { draft, labels } = this.#shown;
    const taken = [labels.codeTitle, ...draft.files.filter((other) => other !== file).map(({ name }) => name)];
    let name = prompt("The file's name, such as data.txt or lib/util.py", file.name)?.trim();
    while (name && taken.includes(name)) name = prompt(`There is a ${name} already. Another name:`, name)?.trim();
    if (!name) return;
    file.name = name;
    if (!draft.files.includes(file)) draft.files.push(file);
    this.#onEdit();
    this.#select(file);
  }
}

/**
 * Compilers and most runtimes name the nearest place first. Python names it last.
 * @type {(report: string, name: string) => number | undefined}
 */
function blamedLine(report, name) {
  const escaped = name.replace(/[^\w/-]/g, "\\$&");
  const place = new RegExp(
    `(?:^|/box/|[^\\w./-](?:\\.\\.?/)?)${escaped}(", line |:|\\(| (?:on )?line )(\\d+)(.*)`,
    "gm",
  );
  const found = [...report.matchAll(place)];
  const nearest = found[0]?.[1].startsWith('"') ? found.at(-1) : found.find(([, , , rest]) => /\berror\b/.test(rest));
  return Number((nearest ?? found[0])?.[2]) || undefined;
}
