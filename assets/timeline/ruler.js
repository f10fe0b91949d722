/** The times above the lanes, and the strip that shows the whole recording below them. */

import { make } from "../shared/dom.js";
import { clock } from "./lanes.js";
import { pathsOf } from "./shapes.js";

const SECONDS = [
  0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600,
];
const TOKENS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000];
const TICK_PIXELS = 70;

/**
 * @param {[number, number]} view
 * @param {number} width
 * @param {boolean} tokens
 * @returns {HTMLElement[]}
 */
export function ticks([from, to], width, tokens) {
  const least = ((to - from) * TICK_PIXELS) / width;
  const steps = tokens ? TOKENS : SECONDS;
  const step =
    steps.find((each) => each >= least) ?? Math.ceil(least / steps.at(-1)) * steps.at(-1);
  const decimals = Math.max(0, -Math.floor(Math.log10(step)));
  const marks = [];
  for (let i = Math.ceil(from / step); i * step < to - least / 2; i++) {
    const style = `left:${((i * step - from) / (to - from)) * 100}%`;
    marks.push(make("span", { style }, tokens ? String(i * step) : clock(i * step, decimals)));
  }
  return marks;
}

/**
 * Draws a lane from end to end, on a canvas.
 * @param {HTMLCanvasElement} canvas
 * @param {import("./lanes.js").Lane} lane
 * @param {ArrayLike<number>} edges
 */
export function drawStrip(canvas, lane, edges, width, height) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const whole = [edges[0], edges[edges.length - 1]];
  for (const path of pathsOf([{ ...lane, height }], edges, whole, width)) {
    const [commands, fill, stroke] = ["d", "fill", "stroke"].map((name) => path.getAttribute(name));
    pen.fillStyle = pen.strokeStyle = stroke ?? fill;
    pen[stroke ? "stroke" : "fill"](new Path2D(commands));
  }
}
