/** "Where it looks": the parts of the picture, or the channels, that the end model's answer needs. */

import { latest } from "../shared/calls.js";
import { button, make } from "../shared/dom.js";

const REST_MS = 250;
const SIDE = 192;
/** Parts below this share of the strongest are left clear. */
const FAINTEST = 0.3;

export class Heat {
  #isOn = false;
  #resting = 0;
  /** What is on show or has been asked for. */
  #place = "";
  /** @type {((name: string, body: object) => Promise<any>) | null} Null with nothing to ask. */
  #ask = null;
  #model = "";
  #map = make("canvas.dg-heat");
  #words = make("p.dg-heat-words", { role: "status", "aria-label": "Where the end model looks" });

  /**
   * @param {import("../player/player.js").Player} player
   * @param {() => void} press
   */
  constructor(player, press) {
    this.player = player;
    this.button = button("Show where the end model looks", press, "Where it looks");
    this.button.append(make("kbd", {}, "H"));
    this.button.hidden = true;
    for (const type of ["frame", "state"]) player.addEventListener(type, () => this.refresh());
  }

  /** Turns to a model, by the function that makes its calls. With null, nothing is asked. */
  follow(ask, model) {
    [this.#ask, this.#model] = [ask, model];
    this.button.hidden = !ask;
  }

  /** @returns {boolean} Whether there is anything to show. */
  toggle() {
    if (!this.#ask) return false;
    this.button.ariaPressed = this.#isOn = !this.#isOn;
    this.refresh(0);
    return true;
  }

  /** Takes away what is of another frame, recording or model, and asks once the playhead rests. */
  refresh(wait = REST_MS) {
    const { recording, frame, playing, surface, element } = this.player;
    const isWanted = this.#isOn && this.#ask && recording;
    const place = isWanted ? [this.#model, recording.id, playing || frame].join() : "";
    if (place === this.#place && (!place || this.#words.isConnected)) return;
    this.#place = place;
    clearTimeout(this.#resting);
    this.#map.remove();
    if (!isWanted) return this.#words.remove();
    this.#words.replaceChildren(playing ? "Pause to see where the end model looks." : "Looking…");
    element.append(this.#words);
    if (!playing) this.#resting = setTimeout(() => this.#fetch(place, surface), wait);
  }

  #fetch = latest(
    async (place, surface) => {
      if (place !== this.#place) return;
      const { recording, frame } = this.player;
      const asked = this.#ask("review/heat", { recording: recording.id, frame });
      const { text, cells, aspect, channels = [] } = await asked.catch(({ message }) => ({ text: message }));
      if (place !== this.#place) return;
      this.#words.replaceChildren(text, ...channels.map(bar));
      if (cells) surface.element.append(paint(this.#map, cells, aspect));
    },
    (error) => this.#words.replaceChildren(error.message),
  );
}

/** @param {[string, number]} channel Its name, and how much it matters. */
function bar([name, share]) {
  const filled = make("i", { style: `width:${100 * share}%` });
  return make("span.dg-heat-bar", {}, make("span.dg-clip", {}, name), make("span", {}, filled));
}

/**
 * Draws the cells smoothly, from clear through red to yellow.
 * @param {number[][]} cells Rows of shares of the strongest.
 * @param {number} aspect The picture's width, in heights.
 */
function paint(canvas, cells, aspect) {
  const grays = cells.flat().flatMap((share) => [255 * share, 0, 0, 255]);
  const small = new OffscreenCanvas(cells.length, cells.length);
  small.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(grays), cells.length), 0, 0);
  const [width, height] = ([canvas.width, canvas.height] = [Math.round(SIDE * aspect), SIDE]);
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.drawImage(small, 0, 0, width, height);
  const image = context.getImageData(0, 0, width, height);
  const strongest = image.data.reduce((most, value, at) => (at % 4 ? most : Math.max(most, value)));
  for (let at = 0; at < image.data.length; at += 4) {
    const heat = Math.max(image.data[at] / strongest - FAINTEST, 0) / (1 - FAINTEST);
    image.data.set([255, 230 * heat ** 2, 0, 150 * Math.min(2 * heat, 1)], at);
  }
  context.putImageData(image, 0, 0);
  return canvas;
}
