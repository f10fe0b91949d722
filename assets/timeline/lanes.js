/** What Python sends to be drawn (dugong_core/web/timeline), and how it reads. */

/**
 * @typedef {[number, number]} Span Frames [start, stop).
 *
 * @typedef {object} Lane
 * @property {string} id
 * @property {string} title
 * @property {string} [group]
 * @property {number} height In pixels. With 0, the lane only keeps its place for later.
 * @property {string} [link]
 * @property {string} [note] Stands in a lane with nothing to draw.
 * @property {{start: Int32Array, stop: Int32Array, label: Int8Array}} [spans] By start.
 * @property {boolean} [somewhere] A span only claims that its class occurs somewhere inside.
 * @property {boolean} [solid] The background is drawn as tall as the findings.
 * @property {{values: Float32Array, label: number | null}[]} [curves] A class's is a probability.
 * @property {[number, number]} [range] Of the curves.
 * @property {number} [threshold] The probability from which a frame is called a finding.
 *
 * @typedef {object} Axis
 * @property {Float64Array} edges When each frame starts, and then when the last one ends.
 * @property {string[]} classes
 * @property {boolean} [tokens] The edges count tokens, not seconds.
 */

export const UNREVIEWED = -1;
export const UNSURE = -2;

// Okabe and Ito's colours, then Tol's, which colour-blind readers can tell apart.
const FINDINGS = ["#e8710a", "#009e73", "#cc79a7", "#d9c51e", "#7a68d1", "#a8324a", "#88803a"];

/** @param {number | null} label A class, `UNSURE`, or null for a signal. */
export function colour(label) {
  if (label === null) return "#1a93a8";
  if (label < 0) return "#8d949b";
  return label ? FINDINGS[(label - 1) % FINDINGS.length] : "#56a8dd";
}

/** @type {(classes: string[], label: number) => string} */
export const nameOf = (classes, label) => (label === UNSURE ? "unsure" : classes[label]);

/** @param {number} share */
export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(share * 100)}%`;
}

/** @type {(value: number, digits?: number) => string} */
export const short = (value, digits = 3) => String(Number(value.toPrecision(digits)));

/** Such as 1:02.50, or 1:00:02 with no decimals. */
export function clock(seconds, decimals = 2) {
  const total = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(total / 3600), Math.floor(total / 60) % 60];
  const rest = (total % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

/**
 * The last of the rising `values` that is at most `value`, or -1.
 * @param {ArrayLike<number>} values
 */
export function lastUpTo(values, value) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** @type {(edges: Float64Array, time: number) => number} */
export const frameAt = (edges, time) =>
  Math.max(0, Math.min(lastUpTo(edges, time), edges.length - 2));

/**
 * The last span to begin of those that hold `frame`.
 * @param {Lane | undefined} lane
 * @returns {{start: number, stop: number, label: number} | null}
 */
export function spanAt(lane, frame) {
  if (!lane?.spans) return null;
  const { start, stop, label } = lane.spans;
  for (let i = lastUpTo(start, frame); i >= 0; i--) {
    if (stop[i] > frame) return { start: start[i], stop: stop[i], label: label[i] };
  }
  return null;
}

/**
 * What a lane says at a frame.
 * @type {(lane: Lane, frame: number, classes: string[]) => string}
 */
export function describe(lane, frame, classes) {
  if (lane.curves) {
    const words = ({ values, label }) => {
      if (Number.isNaN(values[frame])) return "no value";
      if (label === null) return short(values[frame], 5);
      return `${classes[label]} ${percent(values[frame])}`;
    };
    return lane.curves.map(words).join(", ");
  }
  const span = spanAt(lane, frame);
  if (!span) return lane.note ?? (lane.id === "expert" ? "unreviewed" : "nothing here");
  const where = lane.somewhere && span.label > 0 ? " somewhere in" : ",";
  return `${nameOf(classes, span.label)}${where} frames ${span.start}–${span.stop - 1}`;
}
