/** "Watch next": a list that stays as it is while the user works through it. */

import { call } from "../shared/calls.js";
import { breakable, make, select } from "../shared/dom.js";

const QUEUES = {
  all: ["All recordings", "", ""],
  uncertainty: [
    "Most uncertain",
    "Where the model is least sure.",
    "The model is sure of the rest.",
  ],
  conflict: [
    "Sources in conflict",
    "Where sources vote against each other.",
    "No conflict is left.",
  ],
  disagreement: [
    "Model against my labels",
    "Dev patients whose labels the model would get wrong.",
    "The model agrees with your labels, or you have set none yet.",
  ],
  random: [
    "Random sample",
    "For a fair score: label each in full, and skip none.",
    "Everything has been reviewed.",
  ],
};
const ROWS_AROUND = 25;

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} name
 * @property {number} frame
 * @property {[number, number] | null} span Null for a whole recording.
 * @property {string} where
 * @property {string} reason
 * @property {boolean} done
 */

export class Queue {
  /** @type {Entry[]} */
  entries = [];
  /** The entry that was opened last, or -1. */
  at = -1;
  #recording = "";
  #loading = Promise.resolve();
  #hint = make("small");
  #place = make("small");
  #list = make("ol.dg-entries");

  /**
   * @param {string} api
   * @param {object} handlers
   * @param {(name: string) => void} handlers.choose
   * @param {(entry: Entry) => void} handlers.open
   * @param {() => Promise<void>} handlers.saved Resolves once the edits so far are in the project.
   */
  constructor(api, handlers) {
    Object.assign(this, { api, handlers });
    const options = Object.entries(QUEUES).map(([name, [title]]) => [name, title]);
    this.chooser = select("Queue", options, handlers.choose);
    const head = make("header", {}, make("b", {}, "Watch next"), this.#place);
    const parts = [head, this.chooser, this.#hint, this.#list];
    this.element = make("section.dg-panel", { "aria-label": "Watch next" }, ...parts);
  }

  /** @param {keyof QUEUES} name */
  load(name) {
    this.chooser.value = this.name = name;
    [this.entries, this.at] = [[], -1];
    this.#draw();
    this.#hint.textContent = "Looking…";
    const listed = this.handlers.saved().then(() => call(this.api, "review/queue", { name }));
    this.#loading = listed.then(
      ({ entries }) => {
        if (name !== this.name) return;
        this.entries = entries;
        this.#hint.textContent = QUEUES[name][entries.length ? 1 : 2];
        this.follow(this.#recording);
      },
      (error) => (this.#hint.textContent = error.message),
    );
    return this.#loading;
  }

  /**
   * The entry so many places on. Past its end, a ranked queue is ranked again.
   * @returns {Promise<Entry | undefined>}
   */
  async step(places) {
    await this.#loading;
    if (this.at + places >= this.entries.length && this.name !== "all") await this.load(this.name);
    return this.entries[this.at + places];
  }

  /** Notes which recording is open, and through which entry if any. */
  follow(id, entry) {
    this.#recording = id;
    if (this.name === "all") this.at = this.entries.findIndex((each) => each.id === id);
    else if (entry) this.at = this.entries.indexOf(entry);
    this.#draw();
  }

  /** @param {Record<string, number[][]>} labelled The spans with labels, by a recording's id. */
  async tick(labelled) {
    await this.#loading;
    for (const entry of this.entries.filter(({ id }) => id in labelled)) {
      const [from, to] = entry.span ?? [0, Infinity];
      entry.done = labelled[entry.id].some(([start, stop]) => start < to && stop > from);
    }
    this.#draw();
  }

  #draw() {
    const { entries, at } = this;
    const first = Math.max(0, at - ROWS_AROUND);
    const rows = entries.slice(first, first + 2 * ROWS_AROUND).map((entry) => {
      const current = entry === entries[at] && entry.id === this.#recording;
      const details = [entry.where, entry.reason].filter(Boolean).join(", ");
      const properties = { title: entry.name, "aria-current": current, type: "button" };
      const name = make("span", {}, entry.done && "✓ ", ...breakable(entry.name));
      const row = make("button", properties, name, details && make("small.dg-clip", {}, details));
      row.onclick = ({ detail }) => detail > 1 || this.handlers.open(entry);
      row.onmousedown = (event) => event.preventDefault();
      return make("li", {}, row);
    });
    this.#list.replaceChildren(...rows);
    this.#place.textContent = at < 0 ? "" : `${at + 1} of ${entries.length.toLocaleString()}`;
    this.#list.scrollTop = (rows[at - first]?.offsetTop ?? 0) - this.#list.clientHeight / 3;
  }
}
