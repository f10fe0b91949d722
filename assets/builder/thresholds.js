/** A signal's curve beside its histogram, with the two thresholds as lines to drag. */

import { loadStyles } from "../load.js";
import { tell } from "../sources/tell.js";
import { clamp, drag, make, mounting } from "../shared/dom.js";
import { colour } from "../timeline/lanes.js";
import { playhead } from "./playhead.js";
import { place, shape } from "./svg.js";

await Promise.all([loadStyles("timeline/timeline.css"), loadStyles("builder/builder.css")]);

const [WIDTH, HEIGHT, GAP] = [640, 200, 10];
const COMPACT_HEIGHT = 124;

/**
 * @typedef {object} Data
 * @property {{times: number[], values: (number | null)[], duration: number} | null} curve
 * @property {[number, number]} range Values beyond it are drawn at its ends.
 * @property {{label: number | null, shares: number[]}[]} histograms Equal bins over `range`.
 * @property {{yes: number, no: number | null, above: boolean} | null} thresholds
 * @property {number} decimals
 * @property {boolean} compact
 * @property {number} label The finding's class.
 * @property {[string, string]} captions Of the curve and the histogram.
 */

class Chart {
  /** @type {Data} */
  data;
  #dragging = false;
  #open = new AbortController();
  #plot = shape("g");
  #head = shape("line.dg-head-line", { y2: HEIGHT });
  #captions = make("div.dg-captions");
  #handles = { no: this.#handle("no"), yes: this.#handle("yes") };

  constructor(root) {
    const { yes, no } = this.#handles;
    const layers = [yes.band, no.band, this.#plot, this.#head, no.line, yes.line];
    this.svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" }, ...layers);
    this.svg.onpointerdown = (press) => {
      this.#seek(press);
      drag(press, (to) => this.#seek(to));
    };
    root.classList.add("dg-thresholds");
    const frame = make("div.dg-chart", {}, this.svg, no.tag, yes.tag);
    root.append(frame, this.#captions);
    playhead.addEventListener("moved", () => this.#placeHead(), this.#open);
  }

  update(component) {
    this.component = component;
    if (this.#dragging) return;
    this.data = component.data;
    const { curve, captions } = this.data;
    this.pixels = this.data.compact ? COMPACT_HEIGHT : HEIGHT;
    this.svg.style.height = `${this.pixels}px`;
    this.split = curve ? 0.62 * WIDTH : -GAP;
    this.#plot.replaceChildren(...this.#curve(), ...this.#histograms());
    this.#captions.replaceChildren(...captions.filter(Boolean).map((text) => make("small", {}, text)));
    this.#placeHead();
    this.#placeLines();
  }

  close() {
    this.#open.abort();
  }

  #y(value) {
    const [low, high] = this.data.range;
    return HEIGHT * (1 - clamp((value - low) / (high - low), 0, 1));
  }

  #curve() {
    if (!this.data.curve) return [];
    const { times, values, duration } = this.data.curve;
    const steps = values.map((value, i) => {
      const pen = i && values[i - 1] !== null ? "L" : "M";
      return value === null ? "" : `${pen}${(times[i] / duration) * this.split} ${this.#y(value)}`;
    });
    const x = this.split + GAP;
    return [shape("path.dg-curve", { d: steps.join("") }), shape("path.dg-axis", { d: `M${x} 0V${HEIGHT}` })];
  }

  #histograms() {
    const [left, room] = [this.split + GAP, 0.5 * (WIDTH - this.split - GAP)];
    return this.data.histograms.map(({ label, shares }) => {
      const step = HEIGHT / shares.length;
      const bars = shares.map((share) => `H${left + share * room}v${-step}`);
      const d = `M${left} ${HEIGHT}${bars.join("")}H${left}`;
      return shape(label === null ? "path.dg-all" : "path.dg-class", { d, stroke: colour(label) });
    });
  }

  /** @param {"yes" | "no"} side */
  #handle(side) {
    const line = shape("g.dg-level", {}, shape("path.dg-grip"), shape("path"));
    const input = make("input", { type: "number", step: "any", "aria-label": `Threshold for ${side}` });
    const words = make("span");
    const tag = make(`label.dg-tag.dg-${side}`, {}, words, input);
    const move = (value) => {
      this.data = { ...this.data, thresholds: { ...this.data.thresholds, [side]: value } };
      this.#placeLines();
    };
    const report = () => tell(this.component, "moved", this.data.thresholds);
    input.onchange = () => {
      if (!Number.isFinite(input.valueAsNumber)) return this.#placeLines();
      move(input.valueAsNumber);
      report();
    };
    line.onpointerdown = words.onpointerdown = (press) => {
      press.stopPropagation();
      this.#dragging = true;
      const [{ range, decimals, thresholds }, box] = [this.data, this.svg.getBoundingClientRect()];
      const [from, scale] = [clamp(thresholds[side], ...range), 10 ** decimals];
      const follow = ({ clientY }) => {
        const value = from + ((press.clientY - clientY) / box.height) * (range[1] - range[0]);
        move(Math.round(clamp(value, ...range) * scale) / scale);
      };
      drag(press, follow, () => {
        this.#dragging = false;
        report();
      });
    };
    return { band: shape("rect.dg-band", { width: WIDTH }), line, tag, words, input };
  }

  #placeLines() {
    const { thresholds, label } = this.data;
    for (const [side, { band, line, tag, words, input }] of Object.entries(this.#handles)) {
      const value = thresholds?.[side] ?? null;
      for (const part of [band, line, tag]) part.style.display = value === null ? "none" : "";
      if (value === null) continue;
      const [y, up] = [this.#y(value), thresholds.above === (side === "yes")];
      for (const part of [band, line, tag]) part.style.setProperty("--side", colour(side === "yes" ? label : 0));
      place(band, { y: up ? 0 : y, height: up ? y : HEIGHT - y });
      for (const path of line.children) place(path, { d: `M0 ${y}H${WIDTH}` });
      const top = (y / HEIGHT) * this.pixels;
      tag.style.top = `${clamp(top - (up ? 22 : 0), up ? -6 : 16, this.pixels - (up ? 38 : 16))}px`;
      words.textContent = `${side} ${up ? "above" : "below"}`;
      if (document.activeElement !== input) input.value = value;
    }
  }

  #placeHead() {
    const duration = this.data?.curve?.duration;
    const x = duration ? (playhead.seconds / duration) * this.split : -GAP;
    place(this.#head, { x1: x, x2: x });
  }

  #seek({ clientX }) {
    const { left, width } = this.svg.getBoundingClientRect();
    const share = (((clientX - left) / width) * WIDTH) / this.split;
    if (this.data.curve && share <= 1) playhead.seek?.(Math.max(share, 0) * this.data.curve.duration);
  }
}

export default mounting(Chart);
