/** Shows what a signal responds to in the frame on screen. Python works it out. */

import { call, latest } from "../shared/calls.js";
import { make } from "../shared/dom.js";
import { place, shape } from "./svg.js";

export class Overlay {
  /** @type {{measure: string, width: number, height: number} | null} */
  #region = null;
  #asked = "";
  /** The last measure that had nothing to show. */
  #blank = "";
  #wanted = make("input", { type: "checkbox", checked: true, onchange: () => this.#refresh() });
  element = shape("image.dg-response", { preserveAspectRatio: "none" });
  toggle = make("label.dg-response-toggle", { hidden: true }, this.#wanted, "Show what it responds to");

  /** @param {import("../player/player.js").Player} player */
  constructor(player) {
    this.player = player;
    player.addEventListener("shown", () => this.#refresh());
    this.toggle.onpointerdown = this.toggle.ondblclick = (event) => event.stopPropagation();
  }

  /** @param {{measure: string, width: number, height: number} | null} region */
  show(region) {
    this.#region = region;
    if (!region?.measure) this.toggle.hidden = true;
    this.#refresh();
  }

  /** Names what should be on show, apart from the frame. */
  get #subject() {
    return this.#region?.measure && this.#wanted.checked ? `${this.player.recording.id} ${this.#region.measure}` : "";
  }

  #refresh() {
    const [subject, frame] = [this.#subject, this.player.shown];
    if (subject !== this.element.dataset.subject) this.element.removeAttribute("href");
    const asked = `${subject} ${frame}`;
    if (asked === this.#asked) return;
    this.#asked = asked;
    if (subject && frame !== null && this.#region.measure !== this.#blank) this.#fetch(subject, frame);
  }

  #fetch = latest(
    async (subject, frame) => {
      if (subject !== this.#subject) return;
      const [{ measure, width, height }, { api, id }] = [this.#region, this.player.recording];
      const found = await call(api, "sources.overlays/overlay", { recording: id, frame, measure });
      if (subject !== this.#subject) return;
      this.toggle.hidden = !found;
      this.#blank = found ? "" : measure;
      if (!found) return;
      const [left, top, right, bottom] = found.box;
      const box = { x: left * width, y: top * height, width: (right - left) * width, height: (bottom - top) * height };
      place(this.element, { ...box, href: found.picture, "data-subject": subject, "data-frame": frame });
    },
    // The rule's trial reports what is wrong, beside the player.
    () => this.element.removeAttribute("href"),
  );
}
