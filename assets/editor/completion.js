/** Offers the words that Python sent (dugong_core/authoring/editor.py). */

/**
 * @typedef {object} Word
 * @property {string} label
 * @property {string} detail
 * @property {string} info
 * @property {string} module Where it is imported from, if it needs to be.
 *
 * @typedef {Record<string, Word[]>} Words By the name before the dot; "" where there is none.
 */

/** @param {() => Words} words */
export function completer(words) {
  return (context) => {
    const quoted = context.matchBefore(/metadata(\[|\.get\()["'][^"']*/);
    if (quoted) {
      return { from: quoted.from + quoted.text.search(/["']/) + 1, options: words().metadata };
    }
    const typed = context.matchBefore(/(\w+\.)?\w*/);
    const before = context.state.sliceDoc(context.state.doc.lineAt(typed.from).from, typed.from);
    if ((!typed.text && !context.explicit) || /#|"""|\.$/.test(before)) return null;
    const dot = typed.text.indexOf(".");
    const owner = dot < 0 ? "" : typed.text.slice(0, dot);
    if (!Object.hasOwn(words(), owner) || owner === "metadata") return null;
    const imports = !/\bimport\b/.test(before);
    const options = words()[owner].map((word) => (imports && word.module ? { ...word, apply } : word));
    return { from: typed.from + dot + 1, options, validFor: /^\w*$/ };
  };
}

/** Inserts a word, and its import above the first other one if the file lacks it. */
function apply(view, { label, module }, from, to) {
  const text = view.state.doc.toString();
  const known = new RegExp(`^(from .* import .*|def )\\b${label}\\b`, "m").test(text);
  const at = Math.max(text.search(/^from (?!__future__)/m), 0);
  const line = known || at > from ? "" : `from ${module} import ${label}\n`;
  view.dispatch({
    changes: [
      { from: line ? at : 0, insert: line },
      { from, to, insert: label },
    ],
    selection: { anchor: from + label.length + line.length },
  });
}
