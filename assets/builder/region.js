/** A region that is drawn on the picture, moved by its middle, and reshaped by its dots. */

import { clamp, drag } from "../shared/dom.js";
import { boxSpace, FAN_HANDLES, fanSpace } from "./spaces.js";
import { place, shape } from "./svg.js";

/** @typedef {import("./spaces.js").Point} Point */
/**
 * @typedef {object} Region
 * @property {"box" | "oval" | "fan" | "polygon" | "line"} shape
 * @property {Point[] | null} points In shares. A box, an oval or a fan has two opposite corners.
 * @property {number[] | null} area The scanned area's box, if the shares are of that.
 * @property {import("./spaces.js").Fan | null} fan The fan, if they are of that.
 * @property {boolean} adjustable Whether the fan itself can be dragged.
 * @property {number} width
 * @property {number} height
 */

const SMALLEST = 0.01;
const DOT_INSET = 0.015;
const STEPS_A_SIDE = 24;
const WHOLE = [
  [0, 0],
  [1, 1],
];

const between = (from, to, share) => from.map((value, axis) => value + share * (to[axis] - value));
const along = (points, axis) => points.map((point) => point[axis]);
const bounds = (points) => [Math.min, Math.max].map((end) => [0, 1].map((axis) => end(...along(points, axis))));
const corners = ([[x0, y0], [x1, y1]]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
const steps = (count) => Array.from({ length: count }, (_, step) => step / count);

/** Returns points all around a region, close enough together to be bent. */
function around(kind, points) {
  if (kind === "oval") {
    const turn = (share) => [Math.cos, Math.sin].map((wave) => (1 + wave(2 * Math.PI * share)) / 2);
    return steps(4 * STEPS_A_SIDE).map((share) => stretched([turn(share)], WHOLE, points)[0]);
  }
  const ring = kind === "polygon" || kind === "line" ? points : corners(points);
  return ring.flatMap((from, at) => steps(STEPS_A_SIDE).map((share) => between(from, ring[(at + 1) % ring.length], share)));
}

/** Moves points as one box would be stretched onto another. */
function stretched(points, [low, high], [newLow, newHigh]) {
  const move = (value, axis) =>
    newLow[axis] + ((value - low[axis]) / (high[axis] - low[axis] || 1)) * (newHigh[axis] - newLow[axis]);
  return points.map((point) => point.map(move));
}

export class RegionLayer {
  /** @type {Region} */
  #region;
  #dragging = false;
  #picture = shape("rect.dg-picture", { role: "img", "aria-label": "Drag to draw a region" });
  #guide = shape("path.dg-guide");
  #outline = shape("path.dg-outline");
  #dots = shape("g");

  /**
   * @param {(region: Region) => void} report
   * @param {SVGElement} underlay Lies between the picture and the region, in the picture's pixels.
   */
  constructor(report, underlay) {
    this.report = report;
    this.element = shape("svg.dg-region", {}, this.#picture, underlay, this.#guide, this.#outline, this.#dots);
    this.#follow(this.#picture, (from, to, { shape: kind, points }) => ({
      points: kind === "polygon" ? stretched(points, bounds(points), bounds([from, to])) : [from, to],
    }));
    this.#follow(this.#outline, (from, to, { points }) => {
      const [low, high] = bounds(points);
      const shift = to.map((value, axis) => clamp(value - from[axis], -low[axis], 1 - high[axis]));
      return { points: points.map((point) => point.map((value, axis) => value + shift[axis])) };
    });
  }

  /**
   * The layer is fitted into its parent as the video is, so the two have the same box.
   * @param {Region} region
   */
  show(region) {
    const { width, height } = region;
    place(this.element, { viewBox: `0 0 ${width} ${height}` });
    place(this.#picture, { width, height });
    if (!this.#dragging && JSON.stringify(region) !== JSON.stringify(this.#region)) this.#draw(region);
  }

  #space({ area, fan, width, height }) {
    return fan ? fanSpace(fan) : boxSpace(area ?? WHOLE.flat(), width / height);
  }

  /** @param {Region} region */
  #draw(region) {
    this.#region = region;
    const { shape: kind, points, area, fan, width, height } = region;
    const pixels = (shares) => this.#space(region).toPicture(shares).map((value) => value * height);
    const path = (ring) => `M${ring.map(pixels).join("L")}Z`;
    place(this.#guide, { d: area || fan ? path(around("box", WHOLE)) : "" });
    place(this.#outline, { d: points ? path(around(kind, points)) : "" });
    this.#outline.classList.toggle("dg-line", kind === "line");
    const dot = ({ name, at, look = "dg-corner", move, remove }) => {
      const [x, y] = pixels(at); // A fan may reach beyond the picture, and its dots may not.
      const inset = fan ? DOT_INSET * height : 0;
      const d = `M${clamp(x, inset, width - inset)} ${clamp(y, inset, height - inset)}h0`;
      const element = shape(`path.${look}`, { d }, shape("title", {}, name));
      this.#follow(element, move);
      element.ondblclick = (event) => {
        event.stopPropagation();
        if (remove) this.#finish({ ...region, points: remove() }, region);
      };
      return element;
    };
    this.#dots.replaceChildren(...(points ? this.#handles(region) : []).map(dot));
  }

  /** @param {Region} region */
  #handles({ shape: kind, points, fan, adjustable }) {
    if (kind === "fan") {
      const sides = [0, 1].flatMap((end) =>
        [0, 1].map((axis) => ({
          name: [["Left side", "Top"], ["Right side", "Bottom"]][end][axis],
          at: between(...points, 0.4).with(axis, points[end][axis]),
          move: (_, to) => ({ points: points.with(end, points[end].with(axis, to[axis])) }),
        })),
      );
      const own = FAN_HANDLES.map(({ name, at, move }) => ({
        ...{ name, at, look: "dg-corner.dg-of-fan" },
        move: (from, to, before, onPicture) => ({ fan: move(fan, onPicture) }),
      }));
      return adjustable && fan ? [...sides, ...own] : sides;
    }
    if (kind === "box" || kind === "oval") {
      const ring = corners(points);
      return ring.map((at, n) => ({ name: "Resize", at, move: (_, to) => ({ points: [ring[(n + 2) % 4], to] }) }));
    }
    const ends = points.map((at, n) => ({
      name: kind === "line" ? "Move this end" : "Drag to move, double-click to remove",
      at,
      move: (_, to) => ({ points: points.with(n, to) }),
      remove: points.length > 3 && (() => points.toSpliced(n, 1)),
    }));
    const middles = points.map((from, n) => ({
      name: "Drag to add a corner",
      at: between(from, points[(n + 1) % points.length], 0.5),
      look: "dg-corner.dg-new",
      move: (_, to) => ({ points: points.toSpliced(n + 1, 0, to) }),
    }));
    return kind === "line" ? ends : [...middles, ...ends];
  }

  /** @param {(from: Point, to: Point, before: Region, onPicture: Point) => Partial<Region>} reshape */
  #follow(element, reshape) {
    element.onpointerdown = (press) => {
      press.stopPropagation();
      const before = this.#region;
      const onPicture = ({ clientX, clientY }) => {
        const { left, top, width, height } = this.#picture.getBoundingClientRect();
        return [clamp(clientX - left, 0, width) / height, clamp(clientY - top, 0, height) / height];
      };
      const shares = (event) => this.#space(before).fromPicture(onPicture(event)).map((share) => clamp(share, 0, 1));
      const from = shares(press);
      const move = (to) => {
        // A hand that trembles in a double click is not dragging.
        if (this.#region === before && Math.hypot(to.clientX - press.clientX, to.clientY - press.clientY) < 3) return;
        this.#draw({ ...before, ...reshape(from, shares(to), before, onPicture(to)) });
      };
      this.#dragging = true;
      drag(press, move, () => {
        this.#dragging = false;
        if (this.#region !== before) this.#finish(this.#region, before);
      });
    };
  }

  /** Reports a region, or goes back to the one `before` if it is too small to have been meant. */
  #finish(region, before) {
    const [low, high] = bounds(region.points);
    const size = (region.shape === "line" ? Math.max : Math.min)(high[0] - low[0], high[1] - low[1]);
    this.#draw(size < SMALLEST ? before : region);
    if (size >= SMALLEST) this.report(region);
  }
}
