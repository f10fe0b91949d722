/** The table of sources. It reports a click on a switch, a name or a figure. */

import { loadStyles } from "../load.js";
import { make, mounting } from "../shared/dom.js";
import { tell } from "./tell.js";

await Promise.all([loadStyles("timeline/timeline.css"), loadStyles("sources/table.css")]);

/**
 * @typedef {{title: string, help: string, group: string}} Column
 * @typedef {{text: string, below: string, opens: string}} Cell `opens` names its frames.
 * @typedef {object} Row
 * @property {string} name
 * @property {string} doc
 * @property {string} resolution
 * @property {boolean} on
 * @property {string} warning
 * @property {string} note Stands in place of the cells.
 * @property {Cell[]} cells
 */

class Table {
  constructor(root) {
    this.root = root;
    root.classList.add("dg-sources");
  }

  /** @param {{data: {columns: Column[], rows: Row[]}}} component */
  update(component) {
    const { columns, rows } = component.data;
    this.report = (name, what) => tell(component, "clicked", { name, what });
    const focused = this.root.querySelector(":focus")?.ariaLabel;
    const body = make("tbody", {}, ...rows.map((row) => this.#row(row, columns)));
    this.root.replaceChildren(make("table", { "aria-label": "Sources" }, head(columns), body));
    [...this.root.querySelectorAll("input, button")].find((each) => each.ariaLabel === focused)?.focus();
  }

  /** @param {Row} row */
  #row({ name, doc, resolution, on, warning, note, cells }, columns) {
    const link = (what, label, ...content) =>
      make("button", { onclick: () => this.report(name, what), "aria-label": label }, ...content);
    const toggle = make("input", { type: "checkbox", role: "switch", checked: on, "aria-label": `Use ${name}` });
    toggle.onchange = () => this.report(name, toggle.checked ? "on" : "off");
    const figures = cells.map(({ text, below, opens }, at) => {
      const label = `${columns[at].group} ${columns[at].title} of ${name}: ${text}`.trim();
      return make("td", {}, opens ? link(opens, label, text) : text, make("small", {}, below));
    });
    return make(
      on ? "tr" : "tr.dg-off",
      {},
      make("td", {}, toggle),
      make(
        "th",
        { scope: "row" },
        link("edit", `Edit ${name}`, name),
        warning && make("b", { title: warning, role: "img", "aria-label": warning }, "!"),
        make("small.dg-clip", { title: doc }, doc),
      ),
      make("td.dg-words", {}, resolution),
      ...(note ? [make("td.dg-words", { colSpan: columns.length }, note)] : figures),
    );
  }
}

/** @param {Column[]} columns */
function head(columns) {
  const groups = [make("td", { colSpan: 3 })];
  columns.forEach(({ group }, at) => {
    if (group === columns[at - 1]?.group) groups.at(-1).colSpan += 1;
    else groups.push(make(group ? "th" : "td", {}, group));
  });
  const titles = ["On", "Source", "Votes on"].map((title) => make("th.dg-words", {}, title));
  titles.push(...columns.map(({ title, help }) => make("th", { title: help }, title)));
  return make("thead", {}, make("tr.dg-groups", {}, ...groups), make("tr", {}, ...titles));
}

export default mounting(Table);
