/**
 * Lanes to Plotly traces, in pixels. Whatever shares a pixel is merged, so that drawing costs the
 * same for any number of frames, and nothing gets thinner than THINNEST.
 */

import { colour, frameAt } from "./lanes.js";

const THINNEST = 2;
const WEAKEST = 0.2;
const WIDE_FRAME = 4;
// Plotly takes long over each separate shape. So a filled trace is one outline, which goes out to
// each of its shapes from here and back along the same level line, enclosing nothing on the way.
const OUTSIDE = -10;

/** One trace a style, however many lanes use it. */
class Traces extends Map {
  /** @param {"solid" | "faint" | "area" | "line"} style */
  of(style, label) {
    const key = `${style} ${label}`;
    if (!this.has(key)) {
      const alpha = { solid: "ff", faint: "59", area: "4d" }[style];
      const fill = alpha && { fill: "toself", fillcolor: colour(label) + alpha };
      const line = { color: colour(label), width: alpha ? 0 : 1.5, simplify: false };
      this.set(key, { name: key, type: "scatter", mode: "lines", x: [], y: [], line, ...fill });
    }
    return this.get(key);
  }
}

/**
 * @param {import("./lanes.js").Lane[]} lanes
 * @param {Float64Array} edges
 * @param {[number, number]} view The times at the left and the right.
 * @param {number} width
 * @returns {object[]}
 */
export function tracesOf(lanes, edges, [from, to], width) {
  const traces = new Traces();
  const pixel = (edge) => ((edges[edge] - from) * width) / (to - from);
  const shown = [frameAt(edges, from), frameAt(edges, to) + 1];
  let top = 0;
  for (const lane of lanes) {
    const box = { top: top + 2, bottom: top + lane.height - 2, pixel, shown, width };
    if (lane.spans) addSpans(traces, lane, box);
    for (const curve of lane.curves ?? []) addCurve(traces, curve, lane.range, box);
    top += lane.height;
  }
  // Findings go on top of the background, so that a brief one is never hidden.
  const rank = (trace) => (trace.name.endsWith(" 0") ? 0 : 1);
  return [...traces.values()].sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
}

function addBar({ x, y }, left, right, top, bottom) {
  x.push(OUTSIDE, right, right, left, left, OUTSIDE);
  y.push(top, top, bottom, bottom, top, top);
}

/** A bar is as tall as its vote is strong. */
function addSpans(traces, lane, { top: ceiling, bottom, pixel, shown, width }) {
  const { start, stop, label, strength } = lane.spans;
  const open = new Map();
  const close = (value, [left, right, share]) => {
    const inset = value === 0 && !lane.solid ? (bottom - ceiling) * 0.3 : 0;
    const top = ceiling + (1 - share) * (bottom - ceiling - 2 * inset);
    const solid = traces.of(lane.curves ? "faint" : "solid", value);
    addBar(solid, left, right, top + inset, bottom - inset);
    if (lane.somewhere && value > 0 && right - left > 2 * THINNEST) {
      addBar(solid, right - 1, left + 1, top + 1, bottom - 1); // Drawn backwards, it cuts a hole.
      addBar(traces.of("faint", value), left, right, top, bottom);
    }
  };
  for (let i = 0; i < start.length && start[i] < shown[1]; i++) {
    if (stop[i] <= shown[0]) continue;
    const left = Math.min(Math.max(pixel(start[i]), -2), width - THINNEST);
    const end = Math.min(pixel(stop[i]), width + 2);
    const wide = end - left > 3 * THINNEST;
    const right = Math.max(wide ? end - 1 : end, left + THINNEST);
    const last = open.get(label[i]);
    const share = Math.max(strength?.[i] ?? 1, WEAKEST);
    if (last && left <= last[1] + 0.5 && (share === last[2] || left < last[0] + THINNEST)) {
      [last[1], last[2]] = [Math.max(last[1], right), Math.max(last[2], share)];
    } else {
      if (last) close(label[i], last);
      open.set(label[i], [left, right, share]);
    }
  }
  open.forEach((last, value) => close(value, last));
}

function addCurve(traces, { values, label }, [low, high], { top, bottom, pixel, shown }) {
  const { x, y } = traces.of("line", label);
  const begin = x.length;
  const height = (value) => bottom - ((value - low) / (high - low)) * (bottom - top);
  for (let frame = shown[0], next; frame < shown[1]; frame = next) {
    const left = pixel(frame);
    let [least, most] = [frame, frame];
    for (next = frame + 1; next < shown[1] && pixel(next) < left + 1; next++) {
      if (values[next] < values[least] || Number.isNaN(values[least])) least = next;
      if (values[next] > values[most] || Number.isNaN(values[most])) most = next;
    }
    const [first, last] = [Math.min(least, most), Math.max(least, most)];
    const right = pixel(next);
    const steps = label !== null && right - left >= WIDE_FRAME;
    const middle = (left + right) / 2;
    x.push(steps ? left : middle, steps ? right : middle);
    y.push(height(values[first]), height(values[last]));
  }
  if (label !== null) {
    const area = traces.of("area", label);
    area.x.push(OUTSIDE, x[begin], ...x.slice(begin), x.at(-1), OUTSIDE);
    area.y.push(bottom, bottom, ...y.slice(begin).map((at) => at || bottom), bottom, bottom);
  }
  x.push(null);
  y.push(null);
}
