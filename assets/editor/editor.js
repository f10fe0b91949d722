/** The Python editor. It reports what is typed, and the keys that try and save. */

import { loadStyles } from "../load.js";
import { tell } from "../sources/tell.js";
import { clamp, mounting } from "../shared/dom.js";
import * as cm from "../vendor/codemirror.js";
import { completer } from "./completion.js";
import { Unsent } from "./unsent.js";

await loadStyles("editor/editor.css");

const PAUSE_MS = 250;

/**
 * @typedef {object} Data
 * @property {string} file Identifies the project and the file.
 * @property {string} edition The text replaces what is on show only when this changes.
 * @property {string} text
 * @property {number} line Where the cursor starts.
 * @property {{line: number, message: string}[]} marks
 * @property {import("./completion.js").Words} words
 */

class Editor {
  /** @type {Data} */
  data;
  #timer = 0;

  constructor(root) {
    this.root = root;
    root.classList.add("dg-editor");
  }

  update(component) {
    const [before, { data }] = [this.data, component];
    [this.component, this.data] = [component, data];
    if (data.edition !== before?.edition) this.#open();
    this.unsent.file = data.file;
    if (data.text !== this.#text) return;
    this.unsent.clear();
    const { doc } = this.view.state;
    const diagnostics = data.marks.map(({ line, message }) => {
      const { from, to, text } = doc.line(clamp(line, 1, doc.lines));
      return { from: from + Math.max(text.search(/\S/), 0), to, message, severity: "error" };
    });
    this.view.dispatch(cm.setDiagnostics(this.view.state, diagnostics));
  }

  close() {
    clearTimeout(this.#timer);
    this.view.destroy();
  }

  get #text() {
    return this.view.state.doc.toString();
  }

  #open() {
    const { file, text, line } = this.data;
    if (this.view) this.close();
    this.unsent = new Unsent(file);
    const doc = this.unsent.after(text) ?? text;
    this.view = new cm.EditorView({ doc, parent: this.root, extensions: this.#extensions() });
    const lines = this.view.state.doc;
    const anchor = lines.line(clamp(line, 1, lines.lines)).from;
    const effects = cm.EditorView.scrollIntoView(anchor, { y: "nearest", yMargin: 160 });
    this.view.dispatch({ selection: { anchor }, effects: line > 1 ? effects : [] });
    if (doc !== text) this.#send();
  }

  #extensions() {
    const ask = (action) => () => {
      this.#send(action);
      return true;
    };
    return [
      cm.keymap.of([
        { key: "Mod-Enter", run: ask("try") },
        { key: "Mod-s", run: ask("save") },
        { key: "Tab", run: cm.acceptCompletion },
        cm.indentWithTab,
        ...cm.defaultKeymap,
        ...cm.historyKeymap,
        ...cm.searchKeymap,
      ]),
      cm.lintGutter(),
      cm.lineNumbers(),
      cm.history(),
      cm.highlightActiveLine(),
      cm.highlightSelectionMatches(),
      cm.bracketMatching(),
      cm.closeBrackets(),
      cm.indentOnInput(),
      cm.indentUnit.of("    "),
      cm.python(),
      cm.pythonLanguage.data.of({ autocomplete: completer(() => this.data.words) }),
      cm.autocompletion({ icons: false }),
      cm.syntaxHighlighting(cm.classHighlighter),
      cm.EditorView.lineWrapping,
      cm.EditorView.contentAttributes.of({ "aria-label": "Source code" }),
      cm.EditorView.domEventHandlers({ blur: () => void (this.#timer && this.#send()) }),
      cm.EditorView.updateListener.of(({ docChanged }) => docChanged && this.#typed()),
    ];
  }

  #typed() {
    this.unsent.keep(this.#text, this.data.text);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#send(), PAUSE_MS);
  }

  /** @param {"try" | "save"} [action] */
  #send(action) {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const edit = { edition: this.data.edition, text: this.#text };
    this.unsent.keep(edit.text, this.data.text, edit.text);
    tell(this.component, "edit", edit);
    if (action) tell(this.component, "action", action);
  }
}

export default mounting(Editor);
