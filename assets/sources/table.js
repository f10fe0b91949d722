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
 * @property {{tone: keyof MARKS, headline: string, detail: string}} verdict
 * @property {Cell[]} cells None for a source that has no say.
 */

const MARKS = { good: "✓", fair: "~", poor: "!", unknown: "?" };

class Table {
  constructor(root) {
    this.root = root;
    root.classList.add("dg-sources");
  }

  /** @param {{data: {columns: Column[], rows: Row[], detailed: boolean}}} component */
  update(component) {
    const { columns, rows, detailed } = component.data;
    this.root.classList.toggle("dg-detailed", detailed);
    this.report = (name, what) => tell(component, "clicked", { name, what });
    const focused = this.root.querySelector(":focus")?.ariaLabel;
    const body = make("tbody", {}, ...rows.map((row) => this.#row(row, columns, detailed)));
    this.root.replaceChildren(make("table", { "aria-label": "Sources" }, head(columns, detailed), body));
    [...this.root.querySelectorAll("input, button")].find((each) => each.ariaLabel === focused)?.focus();
  }

  /** @param {Row} row */
  #row({ name, doc, resolution, on, verdict, cells }, columns, detailed) {
    const link = (what, label, ...content) =>
      make("button", { onclick: () => this.report(name, what), "aria-label": label }, ...content);
    const toggle = make("input", { type: "checkbox", role: "switch", checked: on, "aria-label": `Use ${name}` });
    toggle.onchange = () => this.report(name, toggle.checked ? "on" : "off");
    const figures = cells.map(({ text, below, opens }, at) => {
      const label = `${columns[at].group} ${columns[at].title} of ${name}: ${text}`.trim();
      return make("td", {}, opens ? link(opens, label, text) : text, make("small", {}, below));
    });
    const { tone, headline, detail } = verdict;
    const mark = make(`i.dg-verdict.dg-${tone}`, { "aria-hidden": true }, on ? MARKS[tone] : "–");
    const judged = make("div", {}, make("b", {}, headline), !detailed && make("small", {}, detail));
    return make(
      on ? "tr" : "tr.dg-off",
      {},
      make("td", {}, toggle),
      make(
        "th",
        { scope: "row" },
        link("edit", `Edit ${name}`, name),
        make("small.dg-clip", { title: doc }, doc),
      ),
      make("td.dg-words.dg-judged", { title: detailed ? detail : undefined }, make("div", {}, mark, judged)),
      detailed && make("td.dg-words", {}, resolution),
      ...(figures.length ? figures : columns.map(() => make("td"))),
    );
  }
}

/** @param {Column[]} columns */
function head(columns, detailed) {
  const words = ["On", "Source", "Verdict", ...(detailed ? ["Votes on"] : [])];
  const groups = [make("td", { colSpan: words.length })];
  columns.forEach(({ group }, at) => {
    if (group === columns[at - 1]?.group) groups.at(-1).colSpan += 1;
    else groups.push(make(group ? "th" : "td", {}, group));
  });
  const titles = words.map((title) => make("th.dg-words", {}, title));
  titles.push(...columns.map(({ title, help }) => make("th", { title: help }, title)));
  return make("thead", {}, columns.length && make("tr.dg-groups", {}, ...groups), make("tr", {}, ...titles));
}

export default mounting(Table);
