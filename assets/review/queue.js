/** "Watch next": a list that keeps still under the user, who works through it. */

import { breakable, button, make, select } from "../shared/dom.js";

/** Each queue's title, its advice, and what it says when it is empty. */
const QUEUES = {
  assignment: ["My assignment", "Label each in full.", "Nothing is assigned to you."],
  teaching: [
    "Teach the most",
    "Label all that each one shows.",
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
  end_model: [
    "End model against labels",
    "Longest and surest first. Either of the two may be wrong.",
    "The end model agrees with the labels.",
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
  disagreements: ["Readers disagree", "", "No disagreement is open."],
};
/** The order of these owes nothing to the model. */
const WITHOUT_MODEL = ["assignment", "all", "random", "disagreements"];
/** These are not made again when their end is passed. */
const FIXED = ["assignment", "all", "changed"];
const ROWS_AROUND = 25;
const ASK_AGAIN_MS = 700;

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} name
 * @property {number} frame
 * @property {[number, number] | null} span Null for a whole recording.
 * @property {string} where
 * @property {string} [reason]
 * @property {boolean} [done]
 * @property {string | null} origin What its labels record as the way that led to them.
 * @property {boolean} [marked] It opens with its frames marked.
 * @property {number[]} [questions] The ids of those that it is about, if not all.
 * @property {string} [about] Their names.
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
  /** @type {{waiting: number, blind: boolean} | null} */
  #assignment = null;
  #suggested = "teaching";
  #suggestion = button("", () => this.handlers.choose(this.#suggested));
  #progress = make("progress", { "aria-label": "Assignment", hidden: true });
  #list = make("ol.dg-entries");

  /**
   * @param {(name: string, body: object) => Promise<any>} call
   * @param {object} handlers
   * @param {(name: string) => void} handlers.choose
   * @param {(entry: Entry) => void} handlers.open
   * @param {() => Promise<void>} handlers.saved Resolves once the edits so far are in the project.
   */
  constructor(call, handlers) {
    Object.assign(this, { call, handlers });
    const options = Object.entries(QUEUES).map(([name, [title]]) => [name, title]);
    this.chooser = select("Queue", options, handlers.choose);
    const head = make("header", {}, make("b", {}, "Watch next"), this.#place);
    this.#suggestion.classList.add("dg-primary");
    this.suggest(false);
    const parts = [head, this.chooser, this.#suggestion, this.#progress, this.#hint, this.#list];
    this.element = make("section.dg-panel", { "aria-label": "Watch next" }, ...parts);
  }

  get followsModel() {
    return !WITHOUT_MODEL.includes(this.name);
  }

  /** Whether it is made for the question that is chosen at the top of the page. */
  get isForOneQuestion() {
    return !FIXED.includes(this.name) && this.name !== "disagreements";
  }

  /** @returns {Entry | undefined} The open recording's. */
  get current() {
    const entry = this.entries[this.at];
    return entry?.id === this.#recording ? entry : undefined;
  }

  /** @returns {Entry | undefined} */
  get next() {
    return this.entries[this.at + 1];
  }

  get lastWords() {
    const isFinished = this.name === "assignment" && this.entries.every(({ done }) => done);
    if (isFinished) return "Your assignment is finished.";
    return (
      (this.name === "disagreements" && QUEUES[this.name][2]) || "This is the end of the queue."
    );
  }

  /** Lists the queues that this reader has a use for. */
  offer({ assignment, readers }) {
    this.#assignment = assignment;
    this.#option("assignment").hidden = !assignment;
    this.#option("disagreements").hidden = readers < 2;
  }

  /** @returns {keyof QUEUES} That queue if it is on offer, or else all recordings. */
  known(name) {
    return this.#option(name)?.hidden === false ? name : "all";
  }

  /**
   * What a reader sees on choosing a queue.
   * @param {import("./sight.js").Sight} present
   * @returns {import("./sight.js").Sight}
   */
  sightIn(name, present) {
    if (name === "disagreements") return "readers";
    if (name === "all") return present === "own" ? "own" : "model";
    return name === "random" || (name === "assignment" && this.#assignment.blind) ? "own" : "model";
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
    return this.#fill({ name, at_once: atOnce });
  }

  close() {
    this.#loading = Promise.resolve();
  }

  /** A list that is still being worked out says so, and is asked for again until it comes. */
  #fill(body) {
    const listed = this.handlers.saved().then(() => this.call("review/queue", body));
    const loading = listed.then(
      ({ entries, note, is_coming }) => {
        if (loading !== this.#loading) return;
        this.entries = entries;
        this.#hint.textContent = note || QUEUES[body.name][entries.length ? 1 : 2];
        this.follow(this.#recording);
        const again = () => loading === this.#loading && this.#fill({ ...body, again: true });
        if (is_coming) setTimeout(again, ASK_AGAIN_MS);
      },
      (error) => (this.#hint.textContent = error.message),
    );
    return (this.#loading = loading);
  }

  /** @param {boolean} few Whether the project has few labels. */
  suggest(few) {
    const isDetour = this.name === "changed";
    const isAssigned = this.name === "all" && this.#assignment?.waiting;
    this.#few = few;
    this.#suggested = isAssigned ? "assignment" : "teaching";
    this.#suggestion.hidden = !((few && this.name === "all") || isDetour || isAssigned);
    const text = `${isDetour ? "Go on" : "Start"} with “${QUEUES[this.#suggested][0]}”`;
    this.#suggestion.textContent = this.#suggestion.ariaLabel = this.#suggestion.title = text;
  }

  /** Chooses afresh what comes after the open entry, if the queue follows the learner. */
  async relearn() {
    await this.#loading;
    const [{ name }, loading] = [this, this.#loading];
    if (name !== "teaching") return;
    const { entries } = await this.call("review/queue", { name, at_once: true });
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
   * The entry so many places on. Past its end, a ranked queue is ranked again, and an assignment
   * goes on with what is unfinished.
   * @returns {Promise<Entry | undefined>}
   */
  async step(places) {
    await this.#loading;
    // The label just set may make a test patient of the next entry's.
    if (this.name === "teaching") await this.handlers.saved();
    const isPastEnd = this.at + places >= this.entries.length;
    if (this.name === "assignment" && places > 0 && (isPastEnd || this.at < 0)) {
      await this.handlers.saved();
      return this.entries.find(({ done }) => !done);
    }
    if (isPastEnd && !FIXED.includes(this.name)) await this.load(this.name, true);
    return this.reach(this.entries[this.at + places]);
  }

  /** @returns {Entry} The one to begin with: the first that is not done, if there is one. */
  first() {
    return this.reach(this.entries.find(({ done }) => !done) ?? this.entries[0]);
  }

  /** @returns {Entry | undefined} The latest entry so far of a recording, for this question. */
  passed(id, question) {
    const fits = (entry) => entry.id === id && (entry.questions?.includes(question) ?? true);
    const done = this.entries.slice(0, Math.max(this.at, 0)).findLast(fits);
    return done ?? this.entries.find(fits);
  }

  /** Keeps an entry that is about to open, and those before it, in their places. */
  reach(entry) {
    this.#furthest = Math.max(this.#furthest, this.entries.indexOf(entry));
    return entry;
  }

  /** Notes which recording is open, and through which entry if any. */
  follow(id, entry) {
    this.#recording = id;
    const listsRecordings = this.name === "all" || this.name === "assignment";
    if (listsRecordings) this.at = this.entries.findIndex((each) => each.id === id);
    else if (entry) this.at = this.entries.indexOf(entry);
    this.#draw();
  }

  /**
   * @param {Record<string, {spans: number[][][], finished: boolean}>} labelled By a recording's id:
   *   the spans with labels in each question, and whether all that was assigned there is done.
   */
  async tick(labelled) {
    await this.#loading;
    for (const entry of this.entries.filter(({ id }) => id in labelled)) {
      const [from, to] = entry.span ?? [0, Infinity];
      const { spans, finished } = labelled[entry.id];
      const isTouched = (own) => own.some(([start, stop]) => start < to && stop > from);
      if (this.name === "assignment") entry.done = finished;
      else if (this.name !== "disagreements") entry.done = spans.every(isTouched);
    }
    this.#draw();
  }

  #option(name) {
    return [...this.chooser.options].find(({ value }) => value === name);
  }

  #draw() {
    const { entries, at } = this;
    const first = Math.max(0, at - ROWS_AROUND);
    const rows = entries.slice(first, first + 2 * ROWS_AROUND).map((entry) => {
      const current = entry === this.current;
      const details = [entry.about, entry.where, entry.reason].filter(Boolean).join(", ");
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
    this.#progress.hidden = this.name !== "assignment" || !entries.length;
    if (!this.#progress.hidden) {
      const done = entries.filter((entry) => entry.done).length;
      Object.assign(this.#progress, { max: entries.length, value: done });
      this.#place.textContent = `${done.toLocaleString()}${of} done`;
    }
    this.#list.scrollTop = (rows[at - first]?.offsetTop ?? 0) - this.#list.clientHeight / 3;
  }
}
