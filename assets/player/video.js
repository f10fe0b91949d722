/** Shows a playback copy. It keeps the recording's own clock, so the browser keeps sound in step. */

import { clamp, drag, make } from "../shared/dom.js";
import { Pieces } from "./pieces.js";
import { Still } from "./still.js";

const MOST_ZOOM = 12;
const [RETRY_MS, MOST_RETRIES] = [400, 3];
const LONGEST_SEEK_MS = 300;
const PREPARING = "Preparing the video…";

export class VideoSurface {
  /** @type {number | null} The frame to go to once it has come, and the seek under way has ended. */
  #next = null;
  #sought = -1;
  /** Whether the picture has yet to get to the frame that was last asked for. */
  #seeking = true;
  #painted = -1;
  #holding = 0;
  #retrying = 0;
  #retries = 0;
  #overtaking = 0;
  #open = new AbortController();
  #zoom = { scale: 1, x: 0, y: 0 };
  #pieces;
  #still;

  /** @param {import("./player.js").Player} player */
  constructor(player) {
    const { recording } = player;
    this.player = player;
    this.video = make("video", { playsInline: true, preload: "auto" });
    this.#still = new Still(this.video, recording.video);
    this.still = this.#still.element;
    this.notice = make("p.dg-notice", {}, PREPARING);
    const title = "Scroll to zoom, drag to move, double-click to reset";
    this.element = make("div.dg-video", { title }, this.video, this.still, this.notice);
    this.#pieces = new Pieces(this.video, recording, this.#open.signal);

    const listen = (target) => (type, heard) => target.addEventListener(type, heard, this.#open);
    const [on, onPieces] = [this.video, this.#pieces].map(listen);
    onPieces("described", () => player.set({}));
    onPieces("change", () => this.#seekNext());
    on("loadedmetadata", () => this.#seekNext());
    on("seeked", () => this.#arrive());
    on("ended", () => player.playing && !this.#seeking && player.advance(recording.frames));
    ["error", "waiting", "playing"].forEach((type) => on(type, () => this.#explain()));
    const presented = (_, { mediaTime }) => {
      if (this.#open.signal.aborted) return;
      this.video.requestVideoFrameCallback(presented);
      // A seek ends a moment before its frame is on screen, so only this names the frame.
      this.#present(this.#pieces.frameFrom(mediaTime));
    };
    this.video.requestVideoFrameCallback(presented);
    this.#followPointer();
  }

  get hasSound() {
    return Boolean(this.#pieces.copy?.soundSeconds);
  }

  seek(frame) {
    clearTimeout(this.#retrying);
    [this.#next, this.#retries, this.#seeking] = [frame, 0, true];
    this.#still.stopSharpening();
    this.#pieces.tryAgain();
    this.#pieces.follow(this.player);
    this.#seekNext();
  }

  run() {
    const { video, player } = this;
    clearTimeout(this.#holding);
    video.muted = player.muted || !this.hasSound;
    this.#pieces.follow(player);
    if (!player.playing) return video.pause();
    video.playbackRate = player.speed;
    if (this.#seeking || video.ended) return;
    // A browser may allow sound only after a click. Any other refusal is an interrupted start.
    const refused = ({ name }) => name === "NotAllowedError" && !video.muted;
    video.play().catch((error) => refused(error) && player.set({ muted: true }));
  }

  close() {
    this.#open.abort();
    [this.#retrying, this.#holding, this.#overtaking].forEach(clearTimeout);
    this.#still.stopSharpening();
    this.video.removeAttribute("src");
    this.video.load();
  }

  #present(frame) {
    const { player } = this;
    this.#painted = frame;
    this.#still.show(!player.playing);
    if (player.shown !== null || frame === this.#sought || !this.#seeking) this.#name(frame);
    if (!player.playing || this.#seeking) return;
    player.advance(frame);
    this.#pieces.follow(player);
    if (frame === player.stretch[1] - 1) this.#hold(frame);
  }

  /** Tells the player which frame is on screen. */
  #name(frame) {
    const { player } = this;
    player.present(frame);
    const isAtRest = !player.playing && frame === player.frame;
    if (isAtRest && this.#pieces.copy.isReduced) this.#still.sharpen(frame);
    this.#explain();
  }

  /** A seek that is under way may need a piece that is no longer fetched, so it can be overtaken. */
  #seekNext(overtake = false) {
    const { video, player } = this;
    this.#explain();
    if (this.#next === null) return;
    if (!video.readyState || !this.#pieces.holds(this.#next)) return video.pause();
    if (video.seeking && !overtake) {
      this.#overtaking ||= setTimeout(() => {
        this.#overtaking = 0;
        this.#seekNext(true);
      }, LONGEST_SEEK_MS);
      return;
    }
    clearTimeout(this.#overtaking);
    // Inside the frame: its very start can round to the frame before.
    const inside = player.playing ? 0.1 : 0.5 + this.#retries / 10;
    video.currentTime = this.#pieces.timeIn(this.#next, inside);
    [this.#sought, this.#next, this.#overtaking] = [this.#next, null, 0];
  }

  #arrive() {
    if (this.video.seeking) return;
    if (this.#painted === this.#sought) this.#name(this.#sought);
    if (this.#next !== null) return this.#seekNext();
    this.#seeking = false;
    this.run();
    this.#retrying = setTimeout(() => this.#retry(), RETRY_MS);
  }

  /** A busy Chromium can end a seek and never show its frame. It ignores one to the same time. */
  #retry() {
    const settled = this.player.playing || this.#seeking || this.#painted === this.#sought;
    if (settled || this.#retries === MOST_RETRIES) return;
    [this.#next, this.#retries, this.#seeking] = [this.player.frame, this.#retries + 1, true];
    this.#seekNext();
  }

  /** Waits out the last frame of a loop, so that the one after it never shows. */
  #hold(frame) {
    const { edges } = this.player.recording;
    const seconds = (edges[frame + 1] - edges[frame]) / this.player.speed;
    this.video.pause();
    clearTimeout(this.#holding);
    this.#holding = setTimeout(() => this.player.advance(frame + 1), 1000 * seconds);
  }

  /** Covers the picture while it is not the one that was asked for, and says why. */
  #explain() {
    const { video, player, notice } = this;
    const isStalled = player.playing && !this.#seeking && video.readyState < video.HAVE_FUTURE_DATA;
    const isMissing = this.#next !== null && !this.#pieces.holds(this.#next);
    const fault = video.error ? "Open it again to retry." : this.#pieces.fault;
    const text = fault ? `The video cannot be shown. ${fault}` : PREPARING;
    notice.hidden = !(video.error || player.shown === null || isStalled || isMissing);
    if (notice.textContent !== text) notice.textContent = text;
  }

  #followPointer() {
    const { element } = this;
    const place = (scale, x, y) => {
      const within = (shift, size) => clamp(shift, size * (1 - scale), 0);
      this.#zoom = { scale, x: within(x, element.clientWidth), y: within(y, element.clientHeight) };
      const transform = `translate(${this.#zoom.x}px, ${this.#zoom.y}px) scale(${scale})`;
      element.style.setProperty("--zoom", transform);
      this.video.style.transform = transform;
    };
    element.onwheel = (event) => {
      event.preventDefault();
      const [{ scale, x, y }, box] = [this.#zoom, element.getBoundingClientRect()];
      const next = clamp(scale * Math.exp(-event.deltaY * 0.002), 1, MOST_ZOOM);
      const around = (pointer, shift) => pointer - ((pointer - shift) * next) / scale;
      place(next, around(event.clientX - box.left, x), around(event.clientY - box.top, y));
    };
    element.onpointerdown = (press) => {
      const { scale, x, y } = this.#zoom;
      drag(press, (to) =>
        place(scale, x + to.clientX - press.clientX, y + to.clientY - press.clientY),
      );
    };
    element.ondblclick = () => place(1, 0, 0);
  }
}
