// A code editor: a transparent text area over a coloured copy of its text. So selection, undo, input methods, touch
// and screen readers are the browser's own.

import { make, spans } from "./dom.js";
import * as edits from "./edits.js";
import { highlight } from "./highlight.js";

export class Editor {
  #area = make("textarea");
  #copy = make("div", "lines");
  /** @type {import("./grammars.js").Grammar | undefined} */
  #grammar;
  /** @type {string[]} what each line of the copy shows */
  #shown = [];
  #isEditing = false;
  /** After Escape, Tab moves the focus, so that a keyboard can leave. */
  #isLeaving = false;

  /**
   * @param {HTMLElement} host
   * @param {() => void} onChange
   */
  constructor(host, onChange) {
    const area = this.#area;
    Object.assign(area, { spellcheck: false, autocapitalize: "off", autocomplete: "off" });
    area.setAttribute("autocorrect", "off");
    area.setAttribute("aria-description", "Tab indents. Press Escape and then Tab to leave.");
    this.#copy.ariaHidden = "true";
    host.className = "editor";
    host.append(make("div", "sheet", this.#copy, area));
    area.addEventListener("keydown", (event) => this.#onKey(event));
    // A phone's keyboard names no keys, so typing is handled as input.
    area.addEventListener("beforeinput", (event) => this.#onTyping(event));
    area.addEventListener("input", () => {
      this.#paint();
      this.#markLine(true);
      onChange();
    });
    document.addEventListener("selectionchange", () => document.activeElement === area && this.#markLine(false));
  }

  get value() {
    return this.#area.value;
  }

  /**
   * Starts on another text, with nothing to undo.
   * @param {string} text
   * @param {string} label
   * @param {import("./grammars.js").Grammar} [grammar]
   */
  open(text, label, grammar) {
    [this.#area.value, this.#area.ariaLabel, this.#grammar] = [text, label, grammar];
    this.#area.setSelectionRange(0, 0);
    this.#paint();
  }

  /**
   * Replaces the text, in a way that can be undone.
   * @param {string} text
   */
  replace(text) {
    this.#area.focus({ preventScroll: true });
    this.#apply({ from: 0, to: this.value.length, insert: text, select: [0, 0] });
    this.#area.blur();
  }

  get #place() {
    const { value, selectionStart, selectionEnd } = this.#area;
    return { text: value, start: selectionStart, end: selectionEnd, grammar: this.#grammar ?? {} };
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.key === "Shift" || event.isComposing) return;
    const isCommand = event.ctrlKey || event.metaKey;
    if (event.key === "Tab" && !isCommand && !this.#isLeaving) {
      this.#apply((event.shiftKey ? edits.outdent : edits.indent)(this.#place), event);
    } else if (event.key === "/" && isCommand) {
      this.#apply(edits.toggleComment(this.#place), event);
    }
    this.#isLeaving = event.key === "Escape";
  }

  /** @param {InputEvent} event */
  #onTyping(event) {
    if (this.#isEditing || event.isComposing || !event.cancelable || !this.#grammar) return;
    const { inputType, data } = event;
    if (inputType === "insertLineBreak") this.#apply(edits.newLine(this.#place), event);
    if (inputType === "deleteContentBackward") this.#apply(edits.backspace(this.#place), event);
    if (inputType === "insertText" && data?.length === 1) this.#apply(edits.type(this.#place, data), event);
  }

  /**
   * @param {edits.Edit | undefined} edit
   * @param {Event} [cause]
   */
  #apply(edit, cause) {
    if (!edit) return;
    cause?.preventDefault();
    const [area, { from, to, insert, select }] = [this.#area, edit];
    if (insert !== area.value.slice(from, to)) {
      area.setSelectionRange(from, to);
      this.#isEditing = true;
      // Only this command puts an edit in the browser's undo history.
      if (!document.execCommand(insert ? "insertText" : "delete", false, insert)) {
        area.setRangeText(insert, from, to, "end");
        area.dispatchEvent(new Event("input"));
      }
      this.#isEditing = false;
    }
    if (select) area.setSelectionRange(...select);
    this.#markLine(true);
  }

  /** Redraws the lines that look different now. */
  #paint() {
    /** @type {[string, string][][]} */
    const lines = [[]];
    for (const [kind, text] of highlight(this.value, this.#grammar)) {
      text.split("\n").forEach((part, index) => {
        if (index > 0) lines.push([]);
        if (part) lines[lines.length - 1].push([kind, part]);
      });
    }
    const [before, after] = [this.#shown, lines.map((line) => line.flat().join("\n"))];
    const shared = Math.min(before.length, after.length);
    let [head, tail] = [0, 0];
    while (head < shared && before[head] === after[head]) head++;
    while (tail < shared - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

    const [stale, fresh] = [new Range(), new DocumentFragment()];
    for (const line of lines.slice(head, after.length - tail)) fresh.append(make("div", "", spans(line)));
    stale.setStart(this.#copy, head);
    stale.setEnd(this.#copy, before.length - tail);
    stale.deleteContents();
    stale.insertNode(fresh);
    this.#shown = after;
    // The area is as tall as the copy again, so it is the host that scrolls.
    this.#area.scrollTop = 0;
  }

  /** @param {boolean} reveal */
  #markLine(reveal) {
    const { value, selectionStart, selectionEnd, selectionDirection } = this.#area;
    const caret = selectionDirection === "backward" ? selectionStart : selectionEnd;
    const line = this.#copy.children[value.slice(0, caret).split("\n").length - 1];
    this.#copy.querySelector(".current")?.classList.remove("current");
    line?.classList.add("current");
    if (reveal) line?.scrollIntoView({ block: "nearest" });
  }
}
