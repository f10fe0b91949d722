/** The prior's sliders. Python says where each stands and where it can go. */

import { swatch } from "../player/viewer.js";
import { button, make } from "../shared/dom.js";

const BASIS = {
  estimated: "estimated from the votes",
  table: "from the pattern table",
  none: "not set",
  set: "set by you",
};

/**
 * @typedef {{name: string, value: any, index?: number, frames?: number}} Change
 *
 * @typedef {object} Handlers
 * @property {(change: Change, input: HTMLElement) => void} preview While a control is held.
 * @property {(change: Change) => void} save When it is let go somewhere else.
 * @property {() => void} release When it is let go.
 */

/**
 * A range input over the indices of a list of values.
 * @param {string} name
 * @param {(position: number) => Change} changeAt
 * @param {(position: number) => void} read Brings the readout up to the thumb, ahead of Python.
 * @param {Handlers} handlers
 */
export function rangeInput(name, changeAt, read, handlers) {
  const input = make("input", { type: "range", min: 0, step: 1, "aria-label": name });
  input.oninput = () => {
    read(input.valueAsNumber);
    handlers.preview(changeAt(input.valueAsNumber), input);
  };
  input.onchange = () => handlers.save(changeAt(input.valueAsNumber));
  // The browser reports no change where a drag ends at its start, though a preview is on show.
  input.onpointerup = () => setTimeout(handlers.release);
  return input;
}

/** Puts a range input's thumb at `position`, and `text` in its readout. */
export function place(input, readout, { position, text }) {
  input.value = position;
  input.ariaValueText = readout.textContent = text;
  input.style.setProperty("--height", `${(100 * position) / input.max}%`);
}

export class Sliders {
  element = make("div.dg-sliders");
  #rows = new Map();
  #groups = new Map();
  #boxes = [];

  /** @param {Handlers} handlers */
  constructor(handlers) {
    this.handlers = handlers;
  }

  /** @param {HTMLElement | null} held The input that the user is moving, which stays put. */
  show({ sliders, classes, forbidden }, held) {
    for (const slider of sliders) {
      const key = `${slider.name} ${slider.index}`;
      if (!this.#rows.has(key)) this.#rows.set(key, this.#row(slider));
      const row = Object.assign(this.#rows.get(key), { slider });
      const group = this.#groups.get(slider.name);
      row.input.max = slider.stops.length - 1;
      if (row.input !== held) place(row.input, row.text, slider);
      group.basis.textContent = BASIS[slider.basis];
      group.reset.hidden = slider.basis !== "set";
      group.element.dataset.basis = slider.basis;
    }
    if (!forbidden) return;
    if (classes.length > 2 && !this.#boxes.length) this.element.append(this.#transitions(classes));
    for (const box of this.#boxes)
      box.checked = !forbidden.some((pair) => `${pair}` === `${box.pair}`);
  }

  #row({ name, index, title, help, of }) {
    if (!this.#groups.has(name)) {
      const reset = button(
        `Unset ${title}`,
        () => this.handlers.save({ name, value: null }),
        "Unset",
      );
      const basis = make("small");
      const head = make("header", {}, make("b", {}, title), basis, reset);
      const element = make("div.dg-group", {}, head, make("small", {}, help));
      this.element.append(element);
      this.#groups.set(name, { element, basis, reset });
    }
    const row = { text: make("output") };
    const changeAt = (position) => ({ name, index, value: row.slider.stops[position] });
    const read = (position) =>
      place(row.input, row.text, { position, text: row.slider.texts[position] });
    row.input = rangeInput(of ? `${title}: ${of}` : title, changeAt, read, this.handlers);
    const whose = of && make("span.dg-clip", { title: of }, swatch(index), ` ${of}`);
    this.#groups.get(name).element.append(make("div.dg-slider", {}, whose, row.input, row.text));
    return row;
  }

  #transitions(classes) {
    const onchange = () => {
      const value = this.#boxes.filter((box) => !box.checked).map((box) => box.pair);
      this.handlers.save({ name: "forbidden", value });
    };
    const cell = (first, then) => {
      if (first === then) return make("td");
      const name = `${classes[then]} may follow ${classes[first]}`;
      const properties = { type: "checkbox", title: name, "aria-label": name, onchange };
      this.#boxes.push(make("input", { ...properties, pair: [first, then] }));
      return make("td", {}, this.#boxes.at(-1));
    };
    const heads = classes.map((title, label) => make("th", { title }, swatch(label)));
    const rows = classes.map((name, first) => {
      const head = make("th", {}, swatch(first), ` ${name}`);
      return make("tr", {}, head, ...classes.map((_, then) => cell(first, then)));
    });
    const top = make("tr", {}, make("th", {}, "After … may come"), ...heads);
    const head = make("header", {}, make("b", {}, "What may follow what"));
    return make("div.dg-group", {}, head, make("table", {}, top, ...rows));
  }
}
