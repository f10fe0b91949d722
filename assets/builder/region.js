/** A box or an oval that is drawn on the picture, moved, and resized by its corners. */

import { clamp, drag } from "../shared/dom.js";
import { place, shape } from "./svg.js";

/** @typedef {[number, number, number, number]} Box Left, top, right, bottom, from 0 to 1. */

const SMALLEST = 0.01;
const CORNERS = [
  [0, 1],
  [2, 1],
  [0, 3],
  [2, 3],
];

export class RegionLayer {
  /** @type {Box | null} */
  #box = null;
  #dragging = false;
  #size = [1, 1];
  #picture = shape("rect.dg-picture", { role: "img", "aria-label": "Drag to draw a region" });
  #outline = shape("rect.dg-outline");
  #corners = CORNERS.map(() => shape("path.dg-corner"));
  element = shape("svg.dg-region", {}, this.#picture, this.#outline, ...this.#corners);

  /** @param {(box: Box) => void} report */
  constructor(report) {
    this.report = report;
    const between = ([x0, y0], [x1, y1]) => [
      ...[Math.min(x0, x1), Math.min(y0, y1)],
      ...[Math.max(x0, x1), Math.max(y0, y1)],
    ];
    this.#follow(this.#picture, between);
    this.#follow(this.#outline, ([x0, y0], [x1, y1], [left, top, right, bottom]) => {
      const [dx, dy] = [clamp(x1 - x0, -left, 1 - right), clamp(y1 - y0, -top, 1 - bottom)];
      return [left + dx, top + dy, right + dx, bottom + dy];
    });
    CORNERS.forEach(([x, y], at) =>
      this.#follow(this.#corners[at], (_, to, box) => between([box[2 - x], box[4 - y]], to)),
    );
  }

  /**
   * The layer is fitted into its parent as the video is, so the two have the same box.
   * @param {{box: Box | null, oval: boolean, width: number, height: number}} region
   */
  show({ box, oval, width, height }) {
    [this.#size, this.oval] = [[width, height], oval];
    place(this.element, { viewBox: `0 0 ${width} ${height}` });
    place(this.#picture, { width, height });
    if (!this.#dragging) this.#draw(box);
  }

  /** @param {Box | null} box */
  #draw(box) {
    this.#box = box;
    this.element.classList.toggle("dg-undrawn", !box);
    if (!box) return;
    const edges = box.map((share, side) => share * this.#size[side % 2]);
    const [x, y, width, height] = [edges[0], edges[1], edges[2] - edges[0], edges[3] - edges[1]];
    const [rx, ry] = this.oval ? [width / 2, height / 2] : [0, 0];
    place(this.#outline, { x, y, width, height, rx, ry });
    CORNERS.forEach(([x, y], at) => place(this.#corners[at], { d: `M${edges[x]} ${edges[y]}h0` }));
  }

  /** @param {(from: number[], to: number[], box: Box) => Box} reshape */
  #follow(element, reshape) {
    const shares = ({ clientX, clientY }) => {
      const { left, top, width, height } = this.#picture.getBoundingClientRect();
      return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
    };
    element.onpointerdown = (press) => {
      press.stopPropagation();
      const [from, before] = [shares(press), this.#box];
      this.#dragging = true;
      const release = () => {
        this.#dragging = false;
        if (this.#box === before) return;
        const [left, top, right, bottom] = this.#box;
        if (Math.min(right - left, bottom - top) < SMALLEST) this.#draw(before);
        else this.report(this.#box);
      };
      drag(press, (to) => this.#draw(reshape(from, shares(to), before)), release);
    };
  }
}
