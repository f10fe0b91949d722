/** The project's questions on one recording: which one the keys answer, and everyone's lanes. */

import { button, make } from "../shared/dom.js";

/**
 * @typedef {import("../timeline/lanes.js").Lane} Lane
 *
 * @typedef {object} Question
 * @property {number} id
 * @property {string} name
 * @property {string[]} classes
 * @property {boolean} whole
 * @property {boolean} ordered
 * @property {string} api Where its calls go.
 * @property {{lane: Lane, whole: number}} own The reader's own labels.
 * @property {Lane[]} lanes The others that may be seen. A blind reader has none.
 * @property {import("../timeline/lanes.js").Spans} [conflicts]
 * @property {string | null} [looks] The id of an end model that can show where it looks here.
 */

export class Questions {
  /** @type {Question[]} */
  all = [];
  /** @type {Lane[]} Lanes that belong to no question. */
  shared = [];
  /** Names the question over the picture, where the eyes are. */
  prompt = make("span.dg-prompt.dg-clip", {
    role: "status",
    "aria-label": "Question",
    hidden: true,
  });
  element = make("div.dg-bar.dg-questions", { role: "toolbar", "aria-label": "Questions" });

  /**
   * @param {number} home The question that the queue is for. Each recording starts with it.
   * @param {(id: number) => void} choose
   */
  constructor(home, choose) {
    Object.assign(this, { home, id: home, choose });
  }

  /** @returns {Question} The one that the keys answer. */
  get current() {
    return this.all.find(({ id }) => id === this.id) ?? this.all[0];
  }

  /** @returns {number} The id of the question so many places on, round and round. */
  after(places) {
    return this.all.at((this.all.indexOf(this.current) + places) % this.all.length).id;
  }

  /** Whether one key answers any of them, and moves on. */
  get takeOneKey() {
    return this.all.some(({ whole, ordered }) => whole || ordered);
  }

  /** @returns {number[]} All ids, from the home question on. */
  get fromHome() {
    const ids = this.all.map(({ id }) => id);
    const first = Math.max(ids.indexOf(this.home), 0);
    return [...ids.slice(first), ...ids.slice(0, first)];
  }

  /** @returns {number} That of the lanes, in the question that has the most. */
  get mostHeight() {
    const height = (each) => this.#lanesFor(each).reduce((sum, lane) => sum + lane.height, 0);
    return Math.max(...this.all.map(height));
  }

  /** Takes in newer labels and lanes, which are known by their ids. */
  update(questions) {
    for (const { id, own, lanes = [] } of questions) {
      const question = this.all.find((each) => each.id === id);
      if (!question) continue;
      question.own = own;
      question.lanes = question.lanes.map((old) => lanes.find((lane) => lane.id === old.id) ?? old);
    }
  }

  /** @returns {Lane[]} Your labels and the episodes of every question, then this one's details. */
  get lanes() {
    return this.#lanesFor(this.current);
  }

  #lanesFor(current) {
    const { all, shared } = this;
    if (all.length === 1) return [current.own.lane, ...current.lanes, ...shared];
    const named = (question, lane, group) => ({
      ...lane,
      ...{ title: question.name, group, classes: question.classes, question: question.id },
      ...(question === current ? { current: true } : { id: `${lane.id} ${question.id}` }),
    });
    const isEpisodes = ({ id }) => id === "labels";
    const details = current.lanes.filter((lane) => !isEpisodes(lane));
    const ofCurrent = (lane) => ({ ...lane, group: current.name });
    return [
      ...all.map((each) => named(each, each.own.lane, "Yours")),
      ...all.flatMap((each) => each.lanes.filter(isEpisodes).map((it) => named(each, it, "Model"))),
      ...details.map((lane) => (lane.group === "Model" ? ofCurrent(lane) : lane)),
      ...shared,
    ];
  }

  draw() {
    const tab = (question) => {
      const { id, name, own } = question;
      const answer = own.lane.answer && make("b.dg-clip", {}, own.lane.answer);
      const title = make("span.dg-clip", {}, name);
      const made = button(`Answer ${name}`, () => this.choose(id), title, answer);
      made.ariaPressed = question === this.current;
      return made;
    };
    const hint = make("small", {}, make("kbd", {}, "Q"), " next question");
    this.prompt.textContent = this.current.name;
    this.prompt.hidden = this.element.hidden = this.all.length < 2;
    this.element.replaceChildren(...this.all.map(tab), hint);
  }
}
