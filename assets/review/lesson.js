/** Waits for the learner after each edit, and says what the edit did to the rest of the project. */

import { latest } from "../shared/calls.js";
import { button, make } from "../shared/dom.js";

export const TEST_PATIENT =
  "One labelled patient in three is set aside to score the model fairly, so it never learns " +
  "from their labels. They still count in your results and exports.";

const NOT_TAUGHT = "That was a test patient: the label checks the model, and teaches it nothing.";

export class Lesson {
  element = make("span.dg-lesson.dg-clip", { role: "status", "aria-label": "Learner" });
  /** For each question, the revision of the labels that the last words were about. */
  #since = null;
  /** For each edit since then, whether it was a test patient's. */
  #edits = [];

  /**
   * @param {(name: string, body: object) => Promise<any>} call
   * @param {object} handlers
   * @param {() => boolean} handlers.wanted Whether the model is on show.
   * @param {() => Promise<void>} handlers.redraw Called whenever the learner has caught up.
   * @param {() => Promise<void>} handlers.done Called once it has taken in every edit.
   * @param {() => void} handlers.show Goes to the frames that changed.
   */
  constructor(call, handlers) {
    Object.assign(this, { call, handlers });
    this.element.ariaBusy = true;
  }

  /** @param {boolean} isTest Whether a saved edit was of a test patient. */
  expect(isTest) {
    this.#edits.push(isTest);
    this.#say(true, "Learning…");
  }

  learn = latest(
    async () => {
      if (!this.handlers.wanted()) return;
      const count = this.#edits.length;
      const { revision, changed, text } = await this.call("review/lesson", {
        since: this.#since,
      });
      this.#since ??= revision;
      await this.handlers.redraw();
      if (count !== this.#edits.length) return;
      const isTest = this.#edits.every(Boolean);
      [this.#since, this.#edits] = [revision, []];
      const link = changed && button("Show the frames that changed", this.handlers.show, text);
      if (!count) this.element.ariaBusy = false;
      else if (isTest) this.#say(false, NOT_TAUGHT, TEST_PATIENT);
      else this.#say(false, link || text);
      if (count) await this.handlers.done();
    },
    (error) => this.#say(false, "The learner has not caught up.", error.message),
  );

  #say(busy, content, title = "") {
    Object.assign(this.element, { ariaBusy: busy, title });
    this.element.replaceChildren(content);
  }
}
