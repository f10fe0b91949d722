/** What a reader may see: the switch for blind reading, and the panel in place of the model's. */

import { swatch } from "../player/viewer.js";
import { make } from "../shared/dom.js";
import { nameOf, spanAt } from "../timeline/lanes.js";

/**
 * @typedef {"own" | "readers" | "model"} Sight Your own labels; also those of the other readers;
 *   also the model and the votes. Python sends no more than that.
 */

const BLIND =
  "The model, the votes and the other readers are hidden, so that they cannot sway you.";
const AWAITED =
  "You can already watch and label. The votes and the model appear once every recording has been " +
  "measured.";
const RECORDED = "Your labels here are recorded as blind.";
const SEEN =
  "You have been shown this recording’s answer before, so your labels here do not count as blind.";

export class SightControls {
  #box = make("input", { type: "checkbox" });
  #name = make("span");
  toggle = make("label.dg-sight", {}, this.#box, this.#name);
  panel = make("section.dg-panel", { hidden: true });
  #sight = "model";

  /**
   * @param {import("../player/viewer.js").Viewer} viewer
   * @param {(hidden: boolean) => void} hide Hides the model, or shows it.
   */
  constructor(viewer, hide) {
    this.viewer = viewer;
    this.#box.onchange = () => {
      this.#box.blur();
      hide(this.#box.checked);
    };
    viewer.player.addEventListener("frame", () => this.#sight === "readers" && this.#compare());
  }

  /**
   * @param {Sight} sight
   * @param {boolean} blind Whether labels on this recording will count as blind.
   * @param {boolean} isSettling
   * @param {boolean} awaitsModel
   */
  show(sight, blind, isSettling, awaitsModel) {
    this.#sight = sight;
    this.#box.checked = sight !== "model" && !awaitsModel;
    const hasReaders = isSettling || sight === "readers";
    this.#name.textContent = hasReaders ? "Hide the model" : "Blind";
    this.toggle.title = hasReaders ? "Settle without the model and the votes." : BLIND;
    this.panel.hidden = sight === "model";
    if (sight === "readers") return this.#compare();
    if (awaitsModel) return this.#fill("No model yet", make("p", {}, AWAITED));
    const fate = make(blind ? "p" : "p.dg-seen", {}, blind ? RECORDED : SEEN);
    return this.#fill("Blind reading", make("p", {}, BLIND), fate);
  }

  #compare() {
    const { player, timeline } = this.viewer;
    const row = (lane) => {
      const here = spanAt(lane, player.frame)?.label;
      const label = here ?? lane.claim;
      const words = here === undefined ? lane.note : nameOf(timeline.axis.classes, here);
      const key = label !== undefined && make("kbd", {}, label < 0 ? "U" : String(label));
      const said = make("b.dg-clip", {}, words ?? "no label here");
      const name = make("span.dg-clip", { title: lane.title }, lane.title);
      return make("div.dg-said", {}, name, key && swatch(label), said, key);
    };
    const isRead = ({ id, height }) => height && id.startsWith("reader ");
    const rows = timeline.lanes.filter(isRead).map(row);
    const advice = "Press the key of the right answer. Each reader’s own labels stay as they are.";
    this.#fill("What the readers say", ...rows, make("small", {}, advice));
  }

  #fill(title, ...content) {
    this.panel.ariaLabel = title;
    this.panel.replaceChildren(make("header", {}, make("b", {}, title)), ...content);
  }
}
