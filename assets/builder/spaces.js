/** Where a region's shares lie on the picture. See `Region.within` in dugong_core/sources/region.py. */

import { clamp } from "../shared/dom.js";

/** @typedef {[number, number]} Point */
/** @typedef {[number, number, number, number, number]} Fan x, y, half angle, near, far. */
/**
 * @typedef {object} Space
 * @property {(shares: Point) => Point} toPicture Gives picture heights from the top left.
 * @property {(place: Point) => Point} fromPicture
 */

const [NARROWEST, WIDEST, THINNEST] = [0.01, 1.5, 0.05];
const SIDE_DEPTH = 0.3;

/**
 * @param {number[]} box Left, top, right and bottom, in shares of the picture.
 * @param {number} aspect The picture's width, in heights.
 * @returns {Space}
 */
export function boxSpace([left, top, right, bottom], aspect) {
  return {
    toPicture: ([u, v]) => [(left + u * (right - left)) * aspect, top + v * (bottom - top)],
    fromPicture: ([x, y]) => [(x / aspect - left) / (right - left), (y - top) / (bottom - top)],
  };
}

/**
 * @param {Fan} fan
 * @returns {Space}
 */
export function fanSpace([x0, y0, half, near, far]) {
  return {
    toPicture: ([u, v]) => {
      const [angle, distance] = [half * (2 * u - 1), near + v * (far - near)];
      return [x0 + distance * Math.sin(angle), y0 + distance * Math.cos(angle)];
    },
    fromPicture: ([x, y]) => [
      (Math.atan2(x - x0, y - y0) / half + 1) / 2,
      (Math.hypot(x - x0, y - y0) - near) / (far - near),
    ],
  };
}

/**
 * Returns the fan whose right side starts at `corner` and runs through `side`.
 * @param {Fan} fan
 * @returns {Fan}
 */
function withSide([x0, y0, , , far], corner, side) {
  const half = clamp(Math.atan2(side[0] - corner[0], side[1] - corner[1]), NARROWEST, WIDEST);
  const near = Math.max(corner[0] - x0, 0) / Math.sin(half);
  const top = corner[1] - near * Math.cos(half);
  return [x0, top, half, near, Math.max(y0 + far - top, near + THINNEST)];
}

const on = (fan, shares) => fanSpace(fan).toPicture(shares);

/**
 * The dots that adjust a fan: where each lies in it, and what dragging it to a place does.
 * @type {{name: string, at: Point, move: (fan: Fan, to: Point) => Fan}[]}
 */
export const FAN_HANDLES = [
  { name: "Move the fan", at: [0.5, 0], move: ([, , half, near, far], [x, y]) => [x, y - near, half, near, far] },
  { name: "The fan's top", at: [1, 0], move: (fan, to) => withSide(fan, to, on(fan, [1, SIDE_DEPTH])) },
  { name: "The fan's angle", at: [1, SIDE_DEPTH], move: (fan, to) => withSide(fan, on(fan, [1, 0]), to) },
  {
    name: "The fan's depth",
    at: [0.6, 1],
    move: ([x0, y0, half, near], [x, y]) => [x0, y0, half, near, Math.max(Math.hypot(x - x0, y - y0), near + THINNEST)],
  },
];
