/** The times above the lanes. */

import { make } from "../shared/dom.js";
import { clock } from "./lanes.js";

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
