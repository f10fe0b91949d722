/** A player, its controls and a timeline, in step. As a component, it shows what Python sends. */

import { loadStyles } from "../load.js";
import { parse } from "../shared/calls.js";
import { make, mounting, OPEN_LIST } from "../shared/dom.js";
import { colour } from "../timeline/lanes.js";
import { Timeline } from "../timeline/timeline.js";
import { Player } from "./player.js";
import { transport } from "./transport.js";

await loadStyles("player/player.css");

/**
 * @typedef {object} Scene
 * @property {import("./player.js").Recording} recording
 * @property {string[]} classes
 * @property {import("../timeline/lanes.js").Lane[]} lanes
 */

export class Viewer {
  player = new Player();
  extras = make("span.dg-bar");

  /** @param {Partial<import("../timeline/timeline.js").Handlers>} [handlers] */
  constructor(handlers = {}) {
    const { player } = this;
    const select = (selection) => player.select(selection);
    const seek = (frame) => player.inTurn(() => player.seek(frame));
    const timeline = new Timeline({ seek, select, ...handlers });
    this.timeline = timeline;
    this.transport = transport(player, timeline, this.extras);
    this.transport.inert = true;
    player.addEventListener("frame", () => {
      const { edges } = player.recording;
      timeline.setPlayhead(edges[player.frame], edges[player.frame + 1]);
    });
    player.addEventListener("state", () => timeline.setSelection(player.selection));
  }

  /**
   * The same recording again keeps playing, with its zoom.
   * @param {Scene} scene
   * @param {number} [frame]
   */
  show({ recording, classes, lanes }, frame) {
    const { player, timeline } = this;
    const before = player.recording;
    if (recording.id === before?.id && recording.checksum === before.checksum) {
      timeline.axis.classes = classes;
      timeline.show(lanes);
      if (frame !== undefined) player.seek(frame);
    } else {
      timeline.setSelection(null);
      timeline.show(lanes, { edges: recording.edges, classes, tokens: recording.kind === "note" });
      player.open(recording, frame);
    }
    const legend = classes.map((name, label) => make("span", {}, swatch(label), ` ${name}`));
    const pale = lanes.some((lane) => lane.somewhere) && classes.length === 2;
    if (pale) legend.push(make("span", {}, make("i.dg-swatch.dg-somewhere"), " somewhere in"));
    timeline.corner.replaceChildren(...legend);
    timeline.corner.title = classes.join(", ");
    this.transport.inert = false;
    this.#paint();
  }

  /** Replaces the lanes that have the ids of these. */
  update(lanes) {
    this.timeline.update(lanes);
    this.#paint();
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {(() => void) | undefined} What the key does, if it is one of the player's.
   */
  command({ key, shiftKey }) {
    const { player, timeline } = this;
    const stride = shiftKey ? 10 : 1;
    return {
      " ": () => player.set({ playing: !player.playing }),
      ArrowLeft: () => player.step(-stride),
      ArrowRight: () => player.step(stride),
      Home: () => player.seek(0),
      End: () => player.seek(player.recording.frames),
      l: () => player.set({ loop: !player.loop }),
      m: () => player.surface.hasSound && player.toggleSound(),
      "+": () => timeline.zoom(2),
      "=": () => timeline.zoom(2),
      "-": () => timeline.zoom(1 / 2),
      f: () => timeline.zoom(0),
    }[key.length === 1 ? key.toLowerCase() : key];
  }

  /** Lays the three parts out in `element`, which takes the player's keys while it has the focus. */
  fill(element) {
    element.classList.add("dg-viewer");
    element.append(this.player.element, this.transport, this.timeline.element);
    element.tabIndex = -1;
    element.onpointerup = ({ target }) =>
      !target.closest("input, select") && element.focus({ preventScroll: true });
    element.onkeydown = (event) => {
      const modified = event.ctrlKey || event.metaKey || event.altKey;
      const command = !modified && !takesKeys(event.target, event.key) && this.command(event);
      if (!command || !this.player.recording) return;
      event.preventDefault();
      command();
    };
    return element;
  }

  close() {
    this.player.close();
    this.timeline.close();
  }

  #paint() {
    this.player.surface.paint?.(this.timeline.lane("labels") ?? this.timeline.lanes[0]);
  }
}

/** Whether a key that is pressed on `target` belongs to it. */
export function takesKeys(target, key) {
  return Boolean(target.closest(`input, textarea, ${OPEN_LIST}${key === " " ? ", button" : ""}`));
}

/** A class's colour. */
export const swatch = (label) => make("i.dg-swatch", { style: `background:${colour(label)}` });

export default mounting(
  class {
    viewer = new Viewer();

    constructor(root) {
      this.root = this.viewer.fill(root);
    }

    update({ data: { scene, frame, height } }) {
      this.root.style.height = `${height}px`;
      const next = parse(scene);
      const moved = frame !== this.frame || next.recording.id !== this.viewer.player.recording?.id;
      this.frame = frame;
      this.viewer.show(next, moved ? (frame ?? undefined) : undefined);
    }

    close() {
      this.viewer.close();
    }
  },
);
