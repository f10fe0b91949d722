/** "Watch next": a list that keeps still under the user, who works through it. */

import { call } from "../shared/calls.js";
import { breakable, button, make, select } from "../shared/dom.js";

const QUEUES = {
  teaching: [
    "Teach the most",
    "Label all that is in view, then press N.",
    "Nothing is left to label outside the test patients.",
  ],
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
  changed: [
    "Changed by my last label",
    "The frames that changed are marked. Press a digit to label them.",
    "Your last label changed nothing elsewhere.",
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
  #furthest = -1;
  #recording = "";
  #loading = Promise.resolve();
  #hint = make("small");
  #place = make("small");
  #few = false;
  /** The recordings of patients who have just joined the test set. */
  #tested = new Set();
  #suggestion = button(
    "Label the stretches that would teach the most",
    () => this.handlers.choose("teaching"),
  );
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
    this.#suggestion.classList.add("dg-primary");
    this.suggest(false);
    const parts = [head, this.chooser, this.#suggestion, this.#hint, this.#list];
    this.element = make("section.dg-panel", { "aria-label": "Watch next" }, ...parts);
  }

  /**
   * @param {keyof QUEUES} name
   * @param {boolean} [atOnce] Ranks by the latest learner, and does not wait for the next.
   */
  load(name, atOnce = false) {
    this.chooser.value = this.name = name;
    [this.entries, this.at, this.#furthest] = [[], -1, -1];
    this.#tested.clear();
    this.suggest(this.#few);
    this.#draw();
    this.#hint.textContent = "Looking…";
    const body = { name, at_once: atOnce };
    const listed = this.handlers.saved().then(() => call(this.api, "review/queue", body));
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

  /** @param {boolean} few Whether the project has few labels. */
  suggest(few) {
    const isDetour = this.name === "changed";
    this.#suggestion.hidden = !(((this.#few = few) && this.name === "all") || isDetour);
    const text = `${isDetour ? "Go on" : "Start"} with “Teach the most”`;
    this.#suggestion.textContent = this.#suggestion.ariaLabel = text;
  }

  /** Chooses afresh what comes after the open entry, if the queue follows the learner. */
  async relearn() {
    await this.#loading;
    const [{ name }, loading] = [this, this.#loading];
    if (name !== "teaching") return;
    const { entries } = await call(this.api, "review/queue", { name, at_once: true });
    if (loading !== this.#loading) return;
    const passed = this.entries.slice(0, this.#furthest + 1);
    const isNew = ({ id, frame }) => !passed.some((old) => old.id === id && old.frame === frame);
    this.entries = [...passed, ...entries.filter(isNew)];
    this.dropTested([]);
  }

  /** @param {string[]} ids Recordings whose labels would teach nothing. */
  dropTested(ids) {
    if (this.name !== "teaching") return;
    ids.forEach((id) => this.#tested.add(id));
    this.entries = this.entries.filter(({ id }, i) => i <= this.#furthest || !this.#tested.has(id));
    this.#draw();
  }

  /**
   * The entry so many places on. Past its end, a ranked queue is ranked again.
   * @returns {Promise<Entry | undefined>}
   */
  async step(places) {
    await this.#loading;
    // The label just set may make a test patient of the next entry's.
    if (this.name === "teaching") await this.handlers.saved();
    const isRanked = this.name !== "all" && this.name !== "changed";
    if (this.at + places >= this.entries.length && isRanked) await this.load(this.name, true);
    return this.reach(this.entries[this.at + places]);
  }

  /** Keeps an entry that is about to open, and those before it, in their places. */
  reach(entry) {
    this.#furthest = Math.max(this.#furthest, this.entries.indexOf(entry));
    return entry;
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
      row.onclick = ({ detail }) => detail > 1 || this.handlers.open(this.reach(entry));
      row.onmousedown = (event) => event.preventDefault();
      return make("li", {}, row);
    });
    this.#list.replaceChildren(...rows);
    const of = this.name === "teaching" ? "" : ` of ${entries.length.toLocaleString()}`;
    this.#place.textContent = at < 0 ? "" : `${at + 1}${of}`;
    this.#list.scrollTop = (rows[at - first]?.offsetTop ?? 0) - this.#list.clientHeight / 3;
  }
}
