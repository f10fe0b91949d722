/** Which frame is on show, and how that changes. A surface draws it. */

import { clamp, make } from "../shared/dom.js";
import { frameAt } from "../timeline/lanes.js";
import { NoteSurface } from "./note.js";
import { TraceSurface } from "./trace.js";
import { VideoSurface } from "./video.js";

const SURFACES = { video: VideoSurface, sensor: TraceSurface, note: NoteSurface };
const TOKENS_A_SECOND = 4;
const MUTED_KEY = "dugong-muted";

/**
 * @typedef {object} Recording
 * @property {string} id
 * @property {string} name
 * @property {string} checksum
 * @property {"video" | "sensor" | "note"} kind
 * @property {number} frames
 * @property {Float64Array} edges
 * @property {string} api
 * @property {string} [video] The playback copy's address.
 */

/**
 * Emits "frame" when `frame` changes, "shown" once the picture has caught up with it, and "state"
 * for anything else.
 */
export class Player extends EventTarget {
  /** @type {Recording | null} */
  recording = null;
  frame = 0;
  /** @type {number | null} The frame on screen, which lags `frame` during a seek. */
  shown = null;
  playing = false;
  speed = 1;
  loop = true;
  muted = localStorage.getItem(MUTED_KEY) === "true";
  /** @type {import("../timeline/lanes.js").Span | null} */
  selection = null;
  element = make("div.dg-stage");
  surface = null;
  /** Runs what the mouse asks for. A screen whose keys wait their turn puts its own here. */
  inTurn = (command) => command();
  #ticking = 0;

  /** @param {Recording} recording */
  open(recording, frame = 0) {
    this.surface?.close();
    Object.assign(this, { recording, selection: null, shown: null });
    this.surface = new SURFACES[recording.kind](this);
    this.element.replaceChildren(this.surface.element);
    this.seek(frame);
    this.set({});
  }

  /** @param {Partial<Pick<Player, "playing" | "speed" | "loop" | "muted" | "selection">>} changes */
  set(changes) {
    const was = this.playing;
    Object.assign(this, changes);
    const [start, stop] = this.stretch;
    const outside = this.frame < start || this.frame >= stop - 1;
    if (this.playing !== was) this.seek(this.playing && outside ? start : this.frame);
    this.#run();
    this.#emit("state");
  }

  seek(frame) {
    this.frame = clamp(Math.trunc(frame) || 0, 0, this.recording.frames - 1);
    this.#run();
    this.surface.seek(this.frame);
    this.#emit("frame");
  }

  /** Marks frames of the recording that is on show now, unless another has opened by its turn. */
  select(selection) {
    const { recording } = this;
    this.inTurn(() => recording === this.recording && this.set({ selection }));
  }

  step(frames) {
    if (this.playing) this.set({ playing: false });
    this.seek(this.frame + frames);
  }

  /** Turns the sound off or on, here and in every player that this browser opens later. */
  toggleSound() {
    this.set({ muted: !this.muted });
    localStorage.setItem(MUTED_KEY, this.muted);
  }

  /** For surfaces: `frame` is now on screen. */
  present(frame) {
    this.shown = frame;
    this.#emit("shown");
  }

  /** For surfaces: playback has come to `frame`, or to the end where that is `frames`. */
  advance(frame) {
    const [start, stop] = this.stretch;
    if (frame < this.recording.frames && (frame < stop || this.frame >= stop)) {
      this.frame = frame;
      this.#emit("frame");
    } else {
      if (!this.loop) this.set({ playing: false });
      this.seek(this.loop ? start : stop - 1);
    }
  }

  close() {
    cancelAnimationFrame(this.#ticking);
    this.surface?.close();
  }

  /** The frames that playback keeps to. */
  get stretch() {
    return (this.loop && this.selection) || [0, this.recording.frames];
  }

  /** A video plays by itself; other surfaces follow the wall clock. */
  #run() {
    cancelAnimationFrame(this.#ticking);
    if (this.surface.run) return this.surface.run();
    const { edges, frames, kind } = this.recording;
    const pace = this.speed * (kind === "note" ? TOKENS_A_SECOND : 1);
    const [from, began] = [edges[this.frame], performance.now()];
    const tick = () => {
      this.#ticking = requestAnimationFrame(tick);
      const time = from + (pace * (performance.now() - began)) / 1000;
      const frame = time < edges[frames] ? frameAt(edges, time) : frames;
      if (frame === this.frame) return;
      this.advance(frame);
      this.surface.seek(this.frame);
    };
    if (this.playing) this.#ticking = requestAnimationFrame(tick);
  }

  #emit(type) {
    this.dispatchEvent(new Event(type));
  }
}
