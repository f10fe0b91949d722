/** Expert labels: the row of buttons, and what they and their keys send. */

import { swatch } from "../player/viewer.js";
import { button, icon, make, select } from "../shared/dom.js";
import { lastUpTo, UNREVIEWED, UNSURE } from "../timeline/lanes.js";
import { Holding } from "./holding.js";

export class Labelling {
  element = make("div.dg-bar.dg-labelling", { role: "toolbar", "aria-label": "Your labels" });
  #scope = make("span.dg-scope", { role: "status", "aria-label": "Marked frames" });
  undo = button("Undo", () => this.screen.act(this.screen.undo), icon("undo"));
  redo = button("Redo", () => this.screen.act(this.screen.redo), icon("redo"));
  #whole = null;
  /** @type {import("./questions.js").Question | null} */
  #question = null;
  #built = "";
  /** @type {number | null} A frame marked in with none marked out. The playhead ends it. */
  #anchor = null;

  /**
   * @param {import("../player/viewer.js").Viewer} viewer
   * @param {import("./review.js").Review} screen
   */
  constructor(viewer, screen) {
    const { player, timeline } = viewer;
    Object.assign(this, { player, timeline, screen, holding: new Holding(viewer, screen.outbox) });
    player.addEventListener("frame", () => this.#describe());
    player.addEventListener("state", () => this.#describe());
  }

  /** @returns {import("../timeline/lanes.js").Span} What a label would cover now. */
  get span() {
    const { frame, selection } = this.player;
    const anchor = this.#anchor ?? frame;
    return this.holding.span ?? selection ?? [Math.min(anchor, frame), Math.max(anchor, frame) + 1];
  }

  markIn() {
    const { frame, selection } = this.player;
    this.#anchor = selection && frame < selection[1] ? null : frame;
    this.player.set({ selection: this.#anchor === null ? [frame, selection[1]] : null });
  }

  markOut() {
    const { frame, selection } = this.player;
    const first = selection?.[0] ?? this.#anchor ?? 0;
    this.#anchor = null;
    this.player.set({ selection: [Math.min(first, frame), Math.max(first, frame) + 1] });
  }

  unmark() {
    this.#anchor = null;
    this.player.set({ selection: null });
  }

  /**
   * Does what a class's key or button does. During playback, a key labels while it is held.
   * @param {KeyboardEvent} [press]
   */
  label(label, press) {
    const { player, screen } = this;
    if (!this.#knows(label)) return undefined;
    if (this.#question.whole) return this.labelWhole(label);
    if (screen.isSettling) return this.#settle(label, this.#isMarked ? this.span : screen.led.span);
    if (this.#isMarked) return this.#paint(label, this.span);
    const tap = (span) => (this.#isGrading(label) ? this.#grade(label) : this.#paint(label, span));
    if (!press || !player.playing) return tap(this.span);
    return this.holding.begin(press, (span, isTap) =>
      isTap ? tap(span) : this.#paint(label, span),
    );
  }

  labelWhole(label) {
    const { screen } = this;
    if (!this.#knows(label)) return undefined;
    if (screen.isSettling) return this.#settle(label, null);
    screen.send("whole", { label });
    return this.#question.whole && label !== UNREVIEWED && screen.moveOn();
  }

  /** Calls the unreviewed frames background, among those marked or else those in view. */
  labelRest() {
    if (this.#question.whole || this.screen.isSettling) {
      return this.screen.say("Press the digit of your answer.");
    }
    const [start, stop] = this.#isMarked ? this.span : this.#inView;
    this.screen.send("rest", { start, stop });
    return this.unmark();
  }

  /**
   * @param {import("./questions.js").Question} question
   * @param {boolean} hasModel Whether the model is on show.
   */
  show(question, hasModel) {
    const { classes, whole, own } = (this.#question = question);
    const form = JSON.stringify([classes, whole, hasModel, this.screen.isSettling]);
    if (this.#built !== (this.#built = form)) this.#build(hasModel);
    if (!this.screen.outbox.pending.length) this.#whole.value = own.whole;
    this.#describe();
  }

  /** @param {{undos: number, redos: number}} steps */
  showSteps({ undos, redos }) {
    [this.undo.disabled, this.redo.disabled] = [!undos, !redos];
  }

  /** Tells of a digit with no class, which may have been meant for another question. */
  #knows(label) {
    const { name, classes } = this.#question;
    if (label >= classes.length) this.screen.say(`Not labelled: “${name}” has no class ${label}.`);
    return label < classes.length;
  }

  get #isMarked() {
    return Boolean(this.player.selection) || this.#anchor !== null;
  }

  get #inView() {
    const { axis, view } = this.timeline;
    return view.map((time) => lastUpTo(axis.edges, time + 1e-6));
  }

  /** With no frames marked, a score's key grades all that is in view. */
  #isGrading(label = 0) {
    return this.#question.ordered && !this.#isMarked && label !== UNREVIEWED;
  }

  #grade(label) {
    const [start, stop] = this.#inView;
    this.screen.send("grade", { start, stop, label });
    this.unmark();
    return this.screen.moveOn();
  }

  #paint(label, [start, stop]) {
    this.unmark();
    this.screen.send("span", { start, stop, label });
  }

  /** Settles these frames, or the whole recording. Once all of the entry is, the next opens. */
  #settle(label, span) {
    const { screen } = this;
    if (label === UNREVIEWED) return screen.say("Settle it with a class, or with U for unsure.");
    screen.send("settle", { label, span });
    this.unmark();
    const [from, to] = screen.led.span ?? [0, this.player.recording.frames];
    return (!span || (span[0] <= from && span[1] >= to)) && screen.moveOn();
  }

  #build(hasModel) {
    const [{ classes, whole }, { act, accept, isSettling }] = [this.#question, this.screen];
    // The first half of a double click drops the marks, so the second would label other frames.
    const once = ({ detail }, command) => detail > 1 || act(command);
    const keyed = (name, key, command, ...content) =>
      button(name, (event) => once(event, command), ...content, key && make("kbd", {}, key));
    const ofClass = (name, label) => {
      const text = make("span.dg-clip", {}, name);
      const key = label < 10 && String(label);
      return keyed(`Label as ${name}`, key, () => this.label(label), swatch(label), text);
    };
    const rest = `Label the unreviewed frames in view as ${classes[0]}`;
    const restText = make("span.dg-clip", {}, `Rest is ${classes[0]}`);
    const wholes = [
      [UNREVIEWED, "choose…"],
      ...classes.map((name, label) => [label, `${name} ${label ? "somewhere" : "throughout"}`]),
      [UNSURE, "unsure"],
    ];
    const choose = (value) => act(() => this.labelWhole(Number(value)));
    this.#whole = select("Whole recording", wholes, choose);
    const proposed = whole ? "answer" : "episode";
    const parts = [
      !whole && keyed("Mark in", "I", () => this.markIn(), "In"),
      !whole && keyed("Mark out", "O", () => this.markOut(), "Out"),
      this.#scope,
      ...classes.map(ofClass),
      keyed("Label as unsure", "U", () => this.label(UNSURE), swatch(UNSURE), "unsure"),
    ];
    const ownOnly = [
      keyed("Erase your labels here", "X", () => this.label(UNREVIEWED), "Erase"),
      make("span.dg-gap"),
      hasModel && keyed(`Accept the proposed ${proposed}`, "A", accept, `Accept ${proposed}`),
      !whole && keyed(rest, "R", () => this.labelRest(), restText),
      make("span.dg-fill"),
      !whole && make("label", {}, "Whole recording ", this.#whole),
    ];
    this.element.replaceChildren(...[...parts, ...(isSettling ? [] : ownOnly)].filter(Boolean));
  }

  #describe() {
    if (!this.#question) return;
    const { isSettling, led } = this.screen;
    const isEntry = isSettling && !this.#isMarked;
    const [start, stop] = (isEntry && led.span) || this.span;
    const unit = this.timeline.axis.tokens ? "token" : "frame";
    let scope = stop - start > 1 ? `${unit}s ${start}–${stop - 1}` : `${unit} ${start}`;
    if (this.#question.whole || (isEntry && !led.span)) scope = "the recording";
    else if (this.#isGrading() && !isSettling && !this.holding.span) scope = "all in view";
    this.#scope.textContent = `${isSettling ? "Settle" : "Label"} ${scope}:`;
    if (this.#anchor !== null) this.timeline.setSelection([start, stop]);
  }
}
