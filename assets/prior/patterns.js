/** The pattern table as bars that can be dragged, and recordings drawn at random from the prior. */

import { swatch } from "../player/viewer.js";
import { button, make, select } from "../shared/dom.js";
import { drawStrip } from "../timeline/ruler.js";
import { place, rangeInput } from "./sliders.js";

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

  show({ classes, patterns: { frames, choices, set, stops, texts, bars } }, held) {
    if (frames !== this.#frames) {
      this.#frames = frames;
      const words = (size) => `${size} frame${size > 1 ? "s" : ""}`;
      this.size.replaceChildren(...choices.map((size) => new Option(words(size), size)));
      this.size.value = frames;
      const columns = bars.map(({ labels }, index) => {
        const name = `Pattern ${labels.map((label) => classes[label]).join(", ")}`;
        const changeAt = (position) => ({ name: "pattern", index, frames, value: stops[position] });
        const figure = make("small");
        const read = (position) => place(input, figure, { position, text: texts[position] });
        const input = rangeInput(name, changeAt, read, this.handlers);
        input.max = stops.length - 1;
        const swatches = make("span", {}, ...labels.map(swatch));
        return make("div", { title: name }, figure, input, swatches);
      });
      this.#bars.replaceChildren(...columns);
    }
    bars.forEach((bar, index) => {
      const [figure, input] = this.#bars.children[index].children;
      if (input !== held) place(input, figure, bar);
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
