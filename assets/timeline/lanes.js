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
 * @property {string[]} [classes] Where they are not the axis's, as in another question's lane.
 * @property {string} [answer] What the lane says of the whole recording, shown beside its title.
 * @property {number} [claim] What a reader said occurs somewhere in the recording, or `UNSURE`.
 * @property {boolean} [current] It belongs to the question that the keys answer, of several.
 * @property {string} [note] Stands in a lane with nothing to draw.
 * @property {Spans} [spans] Beside curves, they are where those have no answer, and `note` says why.
 * @property {boolean} [somewhere] A span only claims that its class occurs somewhere inside.
 * @property {boolean} [solid] The background is drawn as tall as the findings.
 * @property {{values: Float32Array, label: number | null}[]} [curves] A class's is a probability.
 * @property {[number, number]} [range] Of the curves.
 * @property {number} [threshold] The probability from which a frame is called a finding.
 *
 * @typedef {object} Spans In order of their starts.
 * @property {Int32Array} start
 * @property {Int32Array} stop
 * @property {Int8Array} label
 * @property {Float32Array} [strength] The probability that a graded vote gives its label.
 * @property {string[]} [phrases] Such as "at least #2", where #2 is a class. The first is empty.
 * @property {Int32Array} [phrase] Which of those a vote is.
 *
 * @typedef {object} Axis
 * @property {Float64Array} edges When each frame starts, and then when the last one ends.
 * @property {string[]} classes
 * @property {boolean} [tokens] The edges count tokens, not seconds.
 */

export const UNREVIEWED = -1;
export const UNSURE = -2;
export const DISPUTED = -3;

// Okabe and Ito's colours, then Tol's, which colour-blind readers can tell apart.
const FINDINGS = ["#e8710a", "#009e73", "#cc79a7", "#d9c51e", "#7a68d1", "#a8324a", "#88803a"];

/** @param {number | null} label A class, `UNSURE`, or null for a signal. */
export function colour(label) {
  if (label === null) return "#1a93a8";
  if (label === DISPUTED) return "#d1242f";
  if (label < 0) return "#8d949b";
  return label ? FINDINGS[(label - 1) % FINDINGS.length] : "#56a8dd";
}

/** @type {(classes: string[], label: number) => string} */
export const nameOf = (classes, label) =>
  classes[label] ?? (label === UNSURE ? "unsure" : "disputed");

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
 * The last span to begin of those that hold `frame`. A graded vote has a strength or a phrase.
 * @param {Lane | undefined} lane
 * @returns {?{start: number, stop: number, label: number, strength?: number, phrase?: string}}
 */
export function spanAt(lane, frame) {
  if (!lane?.spans) return null;
  const { start, stop, label, strength, phrases, phrase } = lane.spans;
  for (let i = lastUpTo(start, frame); i >= 0; i--) {
    if (stop[i] <= frame) continue;
    const graded = strength && { strength: strength[i], phrase: phrases[phrase[i]] };
    return { start: start[i], stop: stop[i], label: label[i], ...graded };
  }
  return null;
}

/** A span's label in words, such as "fall", "fall 80%" or "at least 2". */
export function wordsFor({ label, strength = 1, phrase }, classes) {
  if (phrase) return phrase.replace(/#(\d+)/g, (_, number) => classes[number]);
  return nameOf(classes, label) + (strength < 1 ? ` ${percent(strength)}` : "");
}

/**
 * What a lane says at a frame.
 * @type {(lane: Lane, frame: number, classes: string[]) => string}
 */
export function describe(lane, frame, axisClasses) {
  const classes = lane.classes ?? axisClasses;
  if (lane.curves) {
    if (spanAt(lane, frame)) return lane.note;
    const words = ({ values, label }) => {
      if (Number.isNaN(values[frame])) return "no value";
      if (label === null) return short(values[frame], 5);
      return `${classes[label]} ${percent(values[frame])}`;
    };
    return lane.curves.map(words).join(", ");
  }
  const span = spanAt(lane, frame);
  if (!span) return lane.note ?? (lane.solid ? "unreviewed" : "nothing here");
  if (lane.answer) return lane.answer;
  const where = lane.somewhere && span.label > 0 ? " somewhere in" : ",";
  const { start, stop } = span;
  const frames = stop - start > 1 ? `frames ${start}–${stop - 1}` : `frame ${start}`;
  return `${wordsFor(span, classes)}${where} ${frames}`;
}
