/** Lanes on one drawing, with a shared playhead. */

import { loadStyles } from "../load.js";
import { clamp, make } from "../shared/dom.js";
import { place, shape } from "../builder/svg.js";
import { percent, short } from "./lanes.js";
import { followPointer } from "./pointer.js";
import { drawStrip, ticks } from "./ruler.js";
import { pathsOf } from "./shapes.js";

await loadStyles("timeline/timeline.css");

const FEWEST_FRAMES = 8;
const OVERVIEW_HEIGHT = 16;

/**
 * @typedef {import("./lanes.js").Lane} Lane
 * @typedef {import("./lanes.js").Span} Span
 *
 * @typedef {object} Handlers
 * @property {(frame: number) => void} seek
 * @property {(span: Span) => void} [select]
 * @property {(from: number, to: number) => void} [moveEdge] Of a span in the expert lane.
 * @property {(lane: Lane) => void} [pick] A lane has been clicked.
 * @property {(factor: number) => void} [zoom] In place of the timeline's own.
 */

export class Timeline {
  /** @type {Lane[]} */
  lanes = [];
  /** @type {import("./lanes.js").Axis | null} */
  axis = null;
  /** @type {[number, number]} The times at the left and the right. */
  view = [0, 1];
  /** @type {Span | null} */
  selection = null;
  #playing = [0, 0];
  #width = 0;
  #named = "";
  #due = 0;
  #stripped = null;

  /** @param {Handlers} handlers */
  constructor(handlers) {
    this.handlers = handlers;
    this.ruler = make("div.dg-ruler");
    this.corner = make("div.dg-corner");
    this.names = make("div.dg-names");
    this.rows = make("div.dg-rows");
    this.plot = shape("svg.dg-plot");
    this.playhead = make("div.dg-playhead");
    this.marked = make("div.dg-marked", { hidden: true });
    this.tip = make("div.dg-tip", { hidden: true });
    this.strip = make("canvas");
    this.window = make("div.dg-window");
    this.track = make("div.dg-track", {}, this.rows, this.plot, this.marked, this.playhead);
    const title = "The whole recording: drag to move along it";
    this.overview = make("div.dg-overview", { title }, this.strip, this.window);
    this.element = make(
      "div.dg-timeline",
      { role: "group", "aria-label": "Timeline" },
      make("div.dg-line.dg-head", {}, this.corner, this.ruler),
      make("div.dg-line", {}, this.names, this.track),
      make("div.dg-line.dg-foot", {}, make("div.dg-corner", {}, "Overview"), this.overview),
      this.tip,
    );
    followPointer(this);
    this.resizing = new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width === this.#width) return;
      [this.#width, this.#stripped] = [contentRect.width, null];
      this.#draw();
    });
    this.resizing.observe(this.track);
  }

  /**
   * @param {Lane[]} lanes
   * @param {import("./lanes.js").Axis} [axis] A new one is shown from end to end.
   */
  show(lanes, axis = this.axis) {
    if (axis !== this.axis) this.view = [axis.edges[0], axis.edges.at(-1)];
    [this.lanes, this.axis] = [lanes, axis];
    this.#name();
    this.#draw();
  }

  /** Replaces the lanes that have the ids of these. */
  update(lanes) {
    this.show(this.lanes.map((old) => lanes.find((lane) => lane.id === old.id) ?? old));
  }

  /** @returns {Lane | undefined} */
  lane(id) {
    return this.lanes.find((lane) => lane.id === id);
  }

  /** Puts the playhead on the times [from, to), and pages along where it has left the view. */
  setPlayhead(from, to) {
    this.#playing = [from, to];
    const [left, right] = this.view;
    if (to <= left || from >= right) this.moveTo(from - (right - left) / 10);
    this.#place();
  }

  /** @param {Span | null} span */
  setSelection(span) {
    this.selection = span;
    this.#place();
  }

  /** Shows `length` from the time `left` on, as far as the recording allows. */
  moveTo(left, length = this.view[1] - this.view[0]) {
    const { edges } = this.axis;
    const from = clamp(left, edges[0], edges.at(-1) - length);
    this.view = [from, from + length];
    this.#due ||= requestAnimationFrame(() => this.#draw());
  }

  /** A `factor` above 1 zooms in. The time `around` stays where it is. */
  zoom(factor, around = clamp(this.#playing[0], ...this.view)) {
    const [{ edges }, [from, to]] = [this.axis, this.view];
    const whole = edges.at(-1) - edges[0];
    const least = Math.min(whole, (whole / (edges.length - 1)) * FEWEST_FRAMES);
    const length = clamp((to - from) / factor, least, whole);
    this.moveTo(around - ((around - from) * length) / (to - from), length);
  }

  close() {
    this.resizing.disconnect();
    cancelAnimationFrame(this.#due);
  }

  #name() {
    const lanes = this.lanes.filter((lane) => lane.height);
    const shown = lanes.map((lane) => ({ ...lane, spans: null, curves: null }));
    if (this.#named === (this.#named = JSON.stringify(shown))) return;
    const rows = lanes.map((lane, i) => {
      const first = lane.group !== lanes[i - 1]?.group;
      const tag = `div${first ? ".dg-first" : ""}${lane.current ? ".dg-current" : ""}`;
      const onclick = () => lane.link || this.handlers.pick?.(lane);
      const row = (...children) =>
        make(tag, { style: `height:${lane.height}px`, onclick }, ...children);
      const title = make(
        lane.link ? "a" : "span",
        { href: lane.link, title: lane.title },
        lane.title,
      );
      const ends = lane.curves?.[0].label === null ? lane.range : [];
      const scale = make("span.dg-scale", {}, ...ends.map((end) => make("span", {}, short(end))));
      const [stated, line] = lane.threshold ? thresholdOf(lane) : [scale];
      const answer = lane.answer && make("b.dg-answer", {}, lane.answer);
      const name = row(make("small", {}, first && lane.group), title, stated);
      return [name, row(lane.note, line, answer)];
    });
    this.names.replaceChildren(...rows.map(([name]) => name));
    this.rows.replaceChildren(...rows.map(([, row]) => row));
  }

  #draw() {
    cancelAnimationFrame(this.#due);
    this.#due = 0;
    const width = this.#width;
    if (!this.axis || !width) return;
    const { edges, tokens } = this.axis;
    const height = Math.max(
      10,
      this.lanes.reduce((sum, lane) => sum + lane.height, 0),
    );
    place(this.plot, { width, height });
    this.plot.replaceChildren(...pathsOf(this.lanes, edges, this.view, width));
    this.ruler.replaceChildren(...ticks(this.view, width, tokens));
    const outline =
      this.lane("probability") ?? this.lanes.find((lane) => lane.current) ?? this.lanes[0];
    if (outline && outline !== this.#stripped) {
      drawStrip(this.strip, (this.#stripped = outline), edges, width, OVERVIEW_HEIGHT);
    }
    cover(this.window, this.view, [edges[0], edges.at(-1)]);
    this.#place();
  }

  #place() {
    if (!this.axis) return;
    cover(this.playhead, this.#playing, this.view);
    this.marked.hidden = !this.selection;
    if (this.selection) {
      cover(
        this.marked,
        this.selection.map((edge) => this.axis.edges[edge]),
        this.view,
      );
    }
  }
}

/** A lane's threshold in words, and as a line. The curves keep 2 pixels from its edges. */
function thresholdOf({ threshold, height }) {
  const title =
    `A frame is called a finding from ${percent(threshold)} on. ` +
    "Dugong sets this to balance missed frames against false alarms.";
  return [
    make("span.dg-cut", { title }, `threshold ${percent(threshold)}`),
    make("i.dg-threshold", { style: `bottom:${2 + threshold * (height - 4)}px` }),
  ];
}

function cover(element, [from, to], [left, right]) {
  element.style.left = `${((from - left) / (right - left)) * 100}%`;
  element.style.width = `${((to - from) / (right - left)) * 100}%`;
}
