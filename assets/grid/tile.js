/** One tile of the grid: a looping video, a trace or some words, above its answer. */

import { make } from "../shared/dom.js";
import { colour, UNREVIEWED, UNSURE } from "../timeline/lanes.js";

/**
 * @typedef {object} TileData
 * @property {string} key
 * @property {string} id The recording's.
 * @property {string} name
 * @property {string} where
 * @property {[number, number]} span
 * @property {string} origin
 * @property {boolean} episode Whether the answer is for every frame of the span.
 * @property {[number, number]} within Where the span lies in what is shown, from 0 to 1.
 * @property {number} label The answer that it starts with.
 * @property {"you" | "model" | ""} by Whose that is.
 * @property {number} [own] What the reader had said of it when the page was made.
 * @property {[string, number][]} [said] Each reader's answer, in a disagreement.
 * @property {string} [video]
 * @property {number} [aspect]
 * @property {import("../timeline/lanes.js").Lane[]} [lanes]
 * @property {[string, string, string]} [text] Before the span, in it, and after it.
 */

const [TRACE_WIDTH, TRACE_HEIGHT] = [480, 240];
const WHOSE = { you: "Your earlier answer", model: "The model’s answer", "": "" };

export class Tile {
  /** Whether there is something to see. A tile without is never labelled. */
  isShown = false;
  /** Whether the wait for that is over. */
  isLoaded = false;
  #answer = make("b.dg-clip");
  #playhead = make("i.dg-tile-playhead");
  #closed = new AbortController();

  /**
   * @param {TileData} data
   * @param {string} letter Its key.
   * @param {import("../review/questions.js").Question} question
   */
  constructor(data, letter, question) {
    Object.assign(this, { data, letter, question });
    const [from, to] = data.within.map((share) => 100 * share);
    const span = data.episode && make("i", { style: `left:${from}%;width:${to - from}%` });
    const name = [data.name, data.where].filter(Boolean).join(", ");
    const said = data.said?.filter(([, label]) => label !== UNREVIEWED);
    const caption = said?.map(([reader, label]) => `${reader}: ${this.#nameOf(label)}`).join(", ");
    this.picture = this.#picture();
    this.element = make(
      "div.dg-tile",
      { role: "option", title: name, "aria-label": name },
      this.picture,
      !data.text && make("span.dg-tile-time", {}, span, data.video && this.#playhead),
      make("div.dg-bar", {}, make("kbd", {}, letter), this.#answer),
      make("small.dg-clip", {}, caption || name),
    );
    this.set(data.label);
  }

  /** Fetches the whole video, so that no tile holds one of the browser's few connections. */
  async load() {
    const { picture, data } = this;
    try {
      if (data.video) {
        const response = await fetch(data.video, this.#closed);
        if (!response.ok) throw new Error(await response.text());
        picture.src = URL.createObjectURL(await response.blob());
        await new Promise((onloadeddata, onerror) =>
          Object.assign(picture, { onloadeddata, onerror }),
        );
      }
      this.isShown = true;
    } catch (error) {
      picture.replaceWith(make("p", {}, `This cannot be shown. ${error.message ?? ""}`));
    }
    this.isLoaded = true;
    this.set(this.label);
  }

  /** @param {number} label A class, `UNSURE`, or `UNREVIEWED` to leave the tile out. */
  set(label) {
    const { element, data, question } = this;
    this.label = label;
    const isSomewhere = label > 0 && !(data.episode || question.whole || question.ordered);
    const shown = this.isShown ? label : UNREVIEWED;
    const words = `${this.#nameOf(label)}${isSomewhere ? " somewhere" : ""}`;
    this.#answer.textContent = this.isShown ? words : "…";
    this.#answer.title = label === data.label ? WHOSE[data.by] : "";
    element.style.setProperty("--class", shown === UNREVIEWED ? "transparent" : colour(shown));
    element.classList.toggle("dg-finding", shown > 0);
    element.classList.toggle("dg-changed", label !== data.label);
  }

  /** Goes on to the next class, round and round. */
  cycle() {
    this.set((Math.max(this.label, -1) + 1) % this.question.classes.length);
  }

  play(playing) {
    if (!this.data.video || !this.isShown) return;
    if (playing) this.picture.play().catch(() => {});
    else this.picture.pause();
  }

  drawPlayhead() {
    const { currentTime, duration } = this.picture;
    if (duration) this.#playhead.style.translate = `${(100 * currentTime) / duration - 100}%`;
  }

  close() {
    this.#closed.abort();
    if (!this.picture.src) return;
    URL.revokeObjectURL(this.picture.src);
    this.picture.onerror = null;
    this.picture.removeAttribute("src");
    this.picture.load();
  }

  #nameOf(label) {
    if (label === UNREVIEWED) return "no answer";
    return label === UNSURE ? "unsure" : this.question.classes[label];
  }

  #picture() {
    const { video, text, lanes, episode } = this.data;
    if (video) return make("video", { muted: true, loop: true, playsInline: true });
    if (text) return make("p", {}, text[0], episode ? make("mark", {}, text[1]) : text[1], text[2]);
    const canvas = make("canvas", { width: TRACE_WIDTH, height: TRACE_HEIGHT });
    const pen = Object.assign(canvas.getContext("2d"), {
      strokeStyle: colour(null),
      lineWidth: 1.5,
    });
    lanes.forEach(({ curves: [{ values }], range: [low, high] }, row) => {
      pen.beginPath();
      values.forEach((value, i) => {
        const y = row + 0.95 - (0.9 * (value - low)) / (high - low);
        const point = [(i * TRACE_WIDTH) / (values.length - 1), (y * TRACE_HEIGHT) / lanes.length];
        pen[Number.isNaN(values[i - 1]) ? "moveTo" : "lineTo"](...point);
      });
      pen.stroke();
    });
    return canvas;
  }
}
