/**
 * Lanes to SVG paths, in pixels. Whatever shares a pixel is merged, so that drawing costs the
 * same for any number of frames, and nothing gets thinner than THINNEST.
 */

import { shape } from "../builder/svg.js";
import { colour, frameAt } from "./lanes.js";

const THINNEST = 2;
const WEAKEST = 0.2;
const WIDE_FRAME = 4;
const ALPHAS = { solid: "ff", faint: "59", area: "4d" };

/** One outline a style, however many lanes use it. Each is a list of a path's commands. */
class Outlines extends Map {
  /** @param {"solid" | "faint" | "area" | "line"} style */
  of(style, label) {
    const name = `${style} ${label}`;
    if (!this.has(name)) {
      const line = { fill: "none", stroke: colour(label) };
      const paint = style === "line" ? line : { fill: colour(label) + ALPHAS[style] };
      this.set(name, { name, paint, commands: [] });
    }
    return this.get(name).commands;
  }
}

/**
 * @param {import("./lanes.js").Lane[]} lanes
 * @param {Float64Array} edges
 * @param {[number, number]} view The times at the left and the right.
 * @param {number} width
 * @returns {SVGElement[]}
 */
export function pathsOf(lanes, edges, [from, to], width) {
  const outlines = new Outlines();
  const pixel = (edge) => ((edges[edge] - from) * width) / (to - from);
  const shown = [frameAt(edges, from), frameAt(edges, to) + 1];
  let top = 0;
  for (const lane of lanes) {
    const box = { top: top + 2, bottom: top + lane.height - 2, pixel, shown, width };
    if (lane.spans) addSpans(outlines, lane, box);
    for (const curve of lane.curves ?? []) addCurve(outlines, curve, lane.range, box);
    top += lane.height;
  }
  // Findings go on top of the background, so that a brief one is never hidden.
  const rank = ({ name }) => (name.endsWith(" 0") ? 0 : 1);
  return [...outlines.values()]
    .sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name))
    .map(({ name, paint, commands }) =>
      shape("path", { "data-name": name, d: commands.join(""), ...paint }),
    );
}

function addBar(commands, left, right, top, bottom) {
  commands.push(through([[right, top], [right, bottom], [left, bottom], [left, top]]));
}

/** A bar is as tall as its vote is strong. */
function addSpans(outlines, lane, { top: ceiling, bottom, pixel, shown, width }) {
  const { start, stop, label, strength } = lane.spans;
  const open = new Map();
  const close = (value, [left, right, share]) => {
    const inset = value === 0 && !lane.solid ? (bottom - ceiling) * 0.3 : 0;
    const top = ceiling + (1 - share) * (bottom - ceiling - 2 * inset);
    const solid = outlines.of(lane.curves ? "faint" : "solid", value);
    addBar(solid, left, right, top + inset, bottom - inset);
    if (lane.somewhere && value > 0 && right - left > 2 * THINNEST) {
      addBar(solid, right - 1, left + 1, top + 1, bottom - 1); // Drawn backwards, it cuts a hole.
      addBar(outlines.of("faint", value), left, right, top, bottom);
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

function addCurve(outlines, { values, label }, [low, high], { top, bottom, pixel, shown }) {
  const points = [];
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
    points.push([steps ? left : middle, height(values[first])]);
    points.push([steps ? right : middle, height(values[last])]);
  }
  for (const piece of unbroken(points)) {
    outlines.of("line", label).push(through(piece));
    const feet = [piece.at(-1), piece[0]].map(([x]) => [x, bottom]);
    if (label !== null) outlines.of("area", label).push(through([...piece, ...feet]));
  }
}

/** Cuts a curve where it has no value. */
function unbroken(points) {
  const pieces = [[]];
  for (const point of points) {
    if (Number.isFinite(point[1])) pieces.at(-1).push(point);
    else if (pieces.at(-1).length) pieces.push([]);
  }
  return pieces.filter((piece) => piece.length);
}

function through(points) {
  return `M${points.map((point) => point.map((at) => Math.round(at * 100) / 100)).join(" ")}`;
}
