/** The pattern table as bars that can be dragged, and recordings drawn at random from the prior. */

import { swatch } from "../player/viewer.js";
import { button, make, select } from "../timeline/dom.js";
import { drawStrip } from "../timeline/ruler.js";
import { rangeInput } from "./sliders.js";

const STRIP = [600, 16];

export class Patterns {
  #bars = make("div.dg-patterns");
  #basis = make("small.dg-fill.dg-clip");
  #frames = 0;

  /**
   * @param {import("./sliders.js").Handlers} handlers
   * @param {(frames: number) => void} resize
   */
  constructor(handlers, resize) {
    this.handlers = handlers;
    this.size = select("Frames in a pattern", [], (frames) => resize(Number(frames)));
    const unset = () => handlers.save({ name: "pattern", value: null });
    this.reset = button("Unset Pattern table", unset, "Unset");
    const head = make(
      "header",
      {},
      make("b", {}, "Pattern table"),
      this.#basis,
      this.reset,
      this.size,
    );
    this.element = make("section.dg-panel", { "aria-label": "Pattern table" }, head, this.#bars);
  }

  show({ classes, patterns: { frames, choices, set, stops, bars } }, held) {
    if (frames !== this.#frames) {
      this.#frames = frames;
      const words = (size) => `${size} frame${size > 1 ? "s" : ""}`;
      this.size.replaceChildren(...choices.map((size) => new Option(words(size), size)));
      this.size.value = frames;
      const columns = bars.map(({ labels }, index) => {
        const name = `Pattern ${labels.map((label) => classes[label]).join(", ")}`;
        const changeAt = (position) => ({ name: "pattern", index, frames, value: stops[position] });
        const input = Object.assign(rangeInput(name, changeAt, this.handlers), {
          max: stops.length - 1,
        });
        return make(
          "div",
          { title: name },
          make("small"),
          input,
          make("span", {}, ...labels.map(swatch)),
        );
      });
      this.#bars.replaceChildren(...columns);
    }
    bars.forEach(({ text, position }, index) => {
      const [figure, input] = this.#bars.children[index].children;
      if (input !== held) input.value = position;
      input.ariaValueText = figure.textContent = text;
      input.style.setProperty("--height", `${(100 * position) / input.max}%`);
    });
    this.reset.hidden = !set;
    const basis = set ? "set by you" : "as the sliders imply; drag a bar to set it";
    this.#basis.textContent = `How often each run of labels occurs (log scale), ${basis}`;
  }
}

export class Examples {
  #caption = make("small");
  #rows = make("div.dg-examples");
  #head = make("header", {}, make("b", {}, "Recordings as the prior imagines them"), this.#caption);
  element = make("section.dg-panel", { "aria-label": "Examples" }, this.#head, this.#rows);

  show({ examples: { length, frames, rows } }) {
    const edges = Float64Array.from({ length: frames + 1 }, (_, frame) => frame);
    this.#caption.textContent = `${length} each`;
    rows.forEach((spans, index) => {
      const canvas = this.#rows.children[index] ?? this.#rows.appendChild(make("canvas"));
      drawStrip(canvas, { spans }, edges, ...STRIP);
    });
  }
}
