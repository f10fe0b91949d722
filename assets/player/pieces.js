/** Feeds a video element the pieces around the playhead, through Media Source Extensions. */

import { clamp } from "../shared/dom.js";
import { frameAt } from "../timeline/lanes.js";
import { fetched, Track } from "./track.js";

// Both are well below what browsers let a page hold.
const PICTURES = { type: 'video/mp4; codecs="avc1.640028"', path: "piece", mostBytes: 40e6 };
const SOUND = { type: 'audio/mp4; codecs="mp4a.40.2"', path: "sound", mostBytes: 4e6 };
const SECONDS_AHEAD = 10;
/** So much is fetched ahead of a paused picture: two pieces of large video, or many of small. */
const PIXELS_AHEAD = 60e6;
const [FEWEST_AHEAD, MOST_AHEAD] = [2, 24];

/**
 * @typedef {object} Copy
 * @property {number} pieceFrames
 * @property {number} pixels Of one picture.
 * @property {boolean} isReduced Whether the original shows more detail.
 * @property {[number, number][]} moved Each frame that starts at another time in the copy, and when.
 * @property {?number} soundSeconds How long a piece of sound lasts, if there is sound.
 */

/** Emits "described" once `copy` is known, and "change" when a piece has come or has failed to. */
export class Pieces extends EventTarget {
  /** @type {Copy | null} */
  copy = null;
  /** @type {Track[]} */
  #tracks = [];
  #source = new MediaSource();
  #clock;
  #fault = "";

  /**
   * @param {HTMLVideoElement} video
   * @param {import("./player.js").Recording} recording
   * @param {AbortSignal} closed
   */
  constructor(video, recording, closed) {
    super();
    video.src = URL.createObjectURL(this.#source);
    const { src } = video;
    closed.addEventListener("abort", () => URL.revokeObjectURL(src));
    this.#open(recording, closed).catch((error) => {
      this.#fault = error.message;
      this.dispatchEvent(new Event("change"));
    });
  }

  /** Why a piece that is needed does not come, or "". */
  get fault() {
    return this.#fault || (this.#tracks.find((track) => track.fault)?.fault ?? "");
  }

  holds(frame) {
    const times = this.copy && [0.1, 0.8].map((share) => this.timeIn(frame, share));
    return Boolean(times) && this.#tracks.every((track) => times.every((at) => track.holds(at)));
  }

  /** The video element's time, so far through a frame. */
  timeIn(frame, share) {
    return this.#clock[frame] * (1 - share) + this.#clock[frame + 1] * share;
  }

  /** The frame that starts nearest to a time of the video element. */
  frameFrom(time) {
    const frame = frameAt(this.#clock, time);
    return Math.min(frame + (time > this.timeIn(frame, 0.5)), this.#clock.length - 2);
  }

  /**
   * Fetches the player's frame, then those that it will play next, and then a few before it.
   * @param {import("./player.js").Player} player
   */
  follow({ frame, playing, speed, loop, stretch, recording }) {
    if (!this.copy) return;
    const [{ pieceFrames, pixels }, { frames }] = [this.copy, recording];
    const played = frameAt(this.#clock, this.#clock[frame] + SECONDS_AHEAD * speed) - frame;
    const pieces = Math.max(PIXELS_AHEAD / pixels, playing ? played : 0) / pieceFrames;
    const ahead = pieceFrames * clamp(Math.floor(pieces), FEWEST_AHEAD, MOST_AHEAD);
    const spans = [[frame, frame + ahead]];
    const [start, stop] = stretch;
    if (playing && loop && frame + 2 * pieceFrames >= stop) {
      spans.unshift([frame, Math.max(frame, stop) + pieceFrames], [start, start + pieceFrames]);
    }
    if (!playing) spans.push([frame, frame - ahead / 2]);
    const within = (each) => clamp(each, 0, frames - 1);
    const times = spans.map(([from, to]) => [
      this.timeIn(within(from), 0.1),
      this.timeIn(within(to), 0.9),
    ]);
    this.#tracks.forEach((track) => track.want(times));
  }

  tryAgain() {
    this.#tracks.forEach((track) => track.tryAgain());
  }

  async #open({ video: address, edges }, closed) {
    const source = this.#source;
    const opened = new Promise((done) => source.addEventListener("sourceopen", done));
    const copy = await (await fetched(address, closed)).json();
    await opened;
    const clock = (this.#clock = edges.slice());
    for (const [frame, time] of copy.moved) clock[frame] = time;
    const duration = (source.duration = clock.at(-1));
    const add = (kind, count, startOf) => {
      const starts = Array.from({ length: Math.ceil(count) }, (_, piece) => startOf(piece));
      const buffer = source.addSourceBuffer(kind.type);
      const facts = { address: `${address}/${kind.path}`, edges: [...starts, duration] };
      this.#tracks.push(new Track({ ...kind, ...facts, buffer, closed }, () => this.#changed()));
    };
    const { pieceFrames, soundSeconds } = copy;
    add(PICTURES, (clock.length - 1) / pieceFrames, (piece) => clock[piece * pieceFrames]);
    if (soundSeconds) add(SOUND, duration / soundSeconds - 1e-6, (piece) => piece * soundSeconds);
    this.copy = copy;
    this.dispatchEvent(new Event("described"));
  }

  /** A decoder keeps the last frames back until it is told that no more will come. */
  #changed() {
    const isComplete = this.#tracks.every((track) => track.holdsEnd && !track.buffer.updating);
    if (isComplete && this.#source.readyState === "open") this.#source.endOfStream();
    this.dispatchEvent(new Event("change"));
  }
}
