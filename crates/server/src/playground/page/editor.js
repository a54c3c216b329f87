// CodeMirror, with an undo history for each file.

import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { search, searchKeymap } from "@codemirror/search";
import { Compartment, EditorState, Transaction } from "@codemirror/state";
import { Decoration, EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { COLOURS, loadSyntax } from "./syntax.js";

/** @import {File} from "./drafts.js" */

const [syntax, labelling, failure] = [new Compartment(), new Compartment(), new Compartment()];
const tint = (/** @type {string} */ name, /** @type {number} */ percent) =>
  `color-mix(in srgb, var(--${name}) ${percent}%, transparent)`;

const THEME = EditorView.theme({
  "&": { height: "100%", maxHeight: "inherit", minHeight: "inherit" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { flex: 1, overflow: "auto", font: "inherit", scrollbarWidth: "thin" },
  ".cm-content": { padding: "10px 0", caretColor: "var(--text)" },
  ".cm-gutters": { border: "none", background: "var(--card)", color: "var(--faint)" },
  ".cm-lineNumbers .cm-gutterElement": { minWidth: "calc(2ch + 20px)", padding: "0 8px 0 12px" },
  "&.cm-focused .cm-matchingBracket": { background: tint("text", 14) },
  ".cm-searchMatch": { background: tint("accent", 25) },
  ".cm-searchMatch-selected": { background: tint("accent", 60) },
  ".cm-panels": { border: "none", background: "var(--raised)", color: "inherit", fontFamily: "var(--sans)", zIndex: 1 },
  ".cm-textfield, .cm-button": {
    border: "1px solid var(--line)",
    borderRadius: "6px",
    background: "var(--card)",
    color: "inherit",
    fontSize: "90%",
  },
  ".cm-panel.cm-search [name=close]": { color: "inherit" },
  ".failing": { background: tint("fail", 14), boxShadow: "inset 2px 0 var(--fail)" },
});

const VIEWING = [
  THEME,
  EditorView.lineWrapping,
  highlightSpecialChars(),
  syntaxHighlighting(COLOURS),
  search({ top: true }),
  // The page runs the code on this key, so it must not add a line too.
  keymap.of([{ key: "Mod-Enter", run: () => true }, ...searchKeymap]),
];
const EDITING = [lineNumbers(), history(), keymap.of([...defaultKeymap, ...historyKeymap, indentWithTab])];
const CODING = [closeBrackets(), bracketMatching(), indentOnInput(), keymap.of(closeBracketsKeymap)];

export class Editor {
  #view;
  #extensions;
  /** @type {WeakMap<File, EditorState>} */
  #states = new WeakMap();
  /** @type {File} */
  #file = { name: "", text: "" };

  /**
   * @param {HTMLElement} host
   * @param {() => void} [onEdit] without it, the text is read-only
   */
  constructor(host, onEdit) {
    host.classList.add("editor");
    // CodeMirror gives a document an inline style, which the page's policy forbids. A shadow root takes one by script.
    const root = host.attachShadow({ mode: "open" });
    this.#view = new EditorView({ root, parent: root });
    const listener = EditorView.updateListener.of(({ docChanged, state, transactions }) => {
      if (!docChanged || transactions.some((it) => it.annotation(Transaction.remote))) return;
      this.#file.text = state.doc.toString();
      onEdit?.();
    });
    this.#extensions = [VIEWING, syntax.of([]), labelling.of([]), failure.of([]), listener];
    this.#extensions.push(onEdit ? EDITING : EditorState.readOnly.of(true));
  }

  /**
   * Shows a file as it now is, with its failing line.
   * @param {File} file
   * @param {string} label
   * @param {string} language empty for plain text
   */
  open(file, label, language) {
    const view = this.#view;
    if (file !== this.#file) {
      this.#states.set(this.#file, view.state);
      this.#file = file;
      view.setState(this.#states.get(file) ?? EditorState.create({ doc: file.text, extensions: this.#extensions }));
    }
    if (!view.state.doc.eq(view.state.toText(file.text))) {
      const annotations = [Transaction.remote.of(true), Transaction.addToHistory.of(false)];
      view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: file.text }, annotations });
    }
    view.dispatch({ effects: labelling.reconfigure(EditorView.contentAttributes.of({ "aria-label": label })) });
    this.markFailure();
    loadSyntax(language, file.name).then((loaded) => {
      if (file === this.#file) view.dispatch({ effects: syntax.reconfigure(language ? [loaded, CODING] : []) });
    });
  }

  /** Marks the open file's failing line, or none. */
  markFailure() {
    const [{ failingLine = 0 }, { doc }] = [this.#file, this.#view.state];
    const starts = failingLine > 0 && failingLine <= doc.lines ? [doc.line(failingLine).from] : [];
    const marks = Decoration.set(starts.map((start) => Decoration.line({ class: "failing" }).range(start)));
    // Once the text has changed, the line may be another.
    const untilEdited = EditorView.decorations.compute(["doc"], (now) => (now.doc === doc ? marks : Decoration.none));
    this.#view.dispatch({ effects: failure.reconfigure(untilEdited) });
    // Only the editor scrolls: on a phone, the page stays on the result.
    for (const start of starts) this.#view.scrollDOM.scrollTop = this.#view.lineBlockAt(start).top - 60;
  }

  focus() {
    this.#view.focus();
  }
}
