/** Expert labels: the row of buttons, and what they and their keys send. */

import { swatch } from "../player/viewer.js";
import { button, icon, make, select } from "../shared/dom.js";
import { lastUpTo, UNREVIEWED, UNSURE } from "../timeline/lanes.js";

export class Labelling {
  element = make("div.dg-bar.dg-labelling", { role: "toolbar", "aria-label": "Your labels" });
  #scope = make("span.dg-scope", { role: "status", "aria-label": "Marked frames" });
  undo = button("Undo", () => this.act(() => this.send("undo")), icon("undo"));
  redo = button("Redo", () => this.act(() => this.send("redo")), icon("redo"));
  #whole = null;
  #classes = [];
  /** @type {number | null} A frame marked in with none marked out: the playhead is the other end. */
  #anchor = null;

  /**
   * @param {import("../player/viewer.js").Viewer} viewer
   * @param {object} screen
   * @param {(action: string, details?: object) => void} screen.send
   * @param {(command: () => void) => void} screen.act
   * @param {() => Promise<void>} screen.accept
   */
  constructor({ player, timeline }, { send, act, accept }) {
    Object.assign(this, { player, timeline, send, act, accept });
    player.addEventListener("frame", () => this.#describe());
    player.addEventListener("state", () => this.#describe());
  }

  /** @returns {import("../timeline/lanes.js").Span} What a label would cover now. */
  get span() {
    const { frame, selection } = this.player;
    const anchor = this.#anchor ?? frame;
    return selection ?? [Math.min(anchor, frame), Math.max(anchor, frame) + 1];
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

  label(label) {
    if (label >= this.#classes.length) return;
    const [start, stop] = this.span;
    this.send("span", { start, stop, label });
    this.unmark();
  }

  labelWhole(label) {
    if (label < this.#classes.length) this.send("whole", { label });
  }

  /** Calls the unreviewed frames background, among those marked or else those in view. */
  labelRest() {
    const { axis, view } = this.timeline;
    const inView = view.map((time) => lastUpTo(axis.edges, time + 1e-6));
    const [start, stop] = this.player.selection || this.#anchor !== null ? this.span : inView;
    this.send("rest", { start, stop });
    this.unmark();
  }

  /** @param {{whole: number, undos: number, redos: number}} expert */
  show({ whole, undos, redos }) {
    const { classes } = this.timeline.axis;
    if (String(classes) !== String(this.#classes)) this.#build((this.#classes = classes));
    this.#whole.value = whole;
    [this.undo.disabled, this.redo.disabled] = [!undos, !redos];
    this.#describe();
  }

  #build(classes) {
    // The first half of a double click drops the marks, so the second would label other frames.
    const once = ({ detail }, command) => detail > 1 || this.act(command);
    const keyed = (name, key, command, ...content) =>
      button(name, (event) => once(event, command), ...content, key && make("kbd", {}, key));
    const ofClass = (name, label) => {
      const text = make("span.dg-clip", {}, name);
      const key = label < 10 && String(label);
      return keyed(`Label as ${name}`, key, () => this.label(label), swatch(label), text);
    };
    const rest = `Label the unreviewed frames in view as ${classes[0]}`;
    const wholes = [
      [UNREVIEWED, "choose…"],
      ...classes.map((name, label) => [label, `${name} ${label ? "somewhere" : "throughout"}`]),
      [UNSURE, "unsure"],
    ];
    const choose = (value) => this.act(() => this.labelWhole(Number(value)));
    this.#whole = select("Whole recording", wholes, choose);
    this.element.replaceChildren(
      keyed("Mark in", "I", () => this.markIn(), "In"),
      keyed("Mark out", "O", () => this.markOut(), "Out"),
      this.#scope,
      ...classes.map(ofClass),
      keyed("Label as unsure", "U", () => this.label(UNSURE), swatch(UNSURE), "unsure"),
      keyed("Erase your labels here", "X", () => this.label(UNREVIEWED), "Erase"),
      make("span.dg-gap"),
      keyed("Accept the proposed episode", "A", this.accept, "Accept episode"),
      keyed(rest, "R", () => this.labelRest(), make("span.dg-clip", {}, `Rest is ${classes[0]}`)),
      make("span.dg-fill"),
      make("label", {}, "Whole recording ", this.#whole),
    );
  }

  #describe() {
    if (!this.#whole) return;
    const [start, stop] = this.span;
    const unit = this.timeline.axis.tokens ? "token" : "frame";
    const scope = stop - start > 1 ? `${unit}s ${start}–${stop - 1}` : `${unit} ${start}`;
    this.#scope.textContent = `Label ${scope}:`;
    if (this.#anchor !== null) this.timeline.setSelection([start, stop]);
  }
}
