/** Shows a playback copy, in which frame i lasts from i / rate to (i + 1) / rate. */

import { clamp, drag, make } from "../shared/dom.js";
import { frameAt } from "../timeline/lanes.js";

const LOOK_AHEAD_SECONDS = 0.12;
const [SLOWEST, FASTEST] = [0.0625, 16];
const MOST_ZOOM = 12;
const [RETRY_MS, MOST_RETRIES] = [400, 3];

export class VideoSurface {
  /** @type {number | null} The frame to go to when the seek under way has ended. */
  #next = null;
  #sought = 0;
  #seeking = true;
  #painted = -1;
  #holding = 0;
  #retrying = 0;
  #retries = 0;
  #open = new AbortController();
  #zoom = { scale: 1, x: 0, y: 0 };

  /** @param {import("./player.js").Player} player */
  constructor(player) {
    const { video: src, rate, edges, frames } = player.recording;
    this.player = player;
    this.uneven = edges.some((time, i) => Math.abs(time * rate - i) > 0.5);
    this.video = make("video", { src, muted: true, playsInline: true, preload: "auto" });
    this.still = make("canvas", { hidden: true });
    this.notice = make("p.dg-notice", {}, "Preparing the video…");
    const title = "Scroll to zoom, drag to move, double-click to reset";
    this.element = make("div.dg-video", { title }, this.video, this.still, this.notice);

    const on = (type, listener) => this.video.addEventListener(type, listener, this.#open);
    on("loadeddata", () => this.#seekNext());
    on("seeked", () => this.#arrive());
    on("ended", () => player.playing && !this.#seeking && player.advance(frames));
    on("error", () => this.#explain(src));
    const presented = (_, { mediaTime }) => {
      if (this.#open.signal.aborted) return;
      this.video.requestVideoFrameCallback(presented);
      // A seek ends a moment before its frame is on screen, so only this names the frame.
      const frame = (this.#painted = Math.min(Math.round(mediaTime * rate), frames - 1));
      this.#showStill();
      if (this.notice.hidden) player.present(frame);
      if (!player.playing || this.#seeking) return;
      player.advance(frame);
      if (frame === player.stretch[1] - 1) this.#hold(frame);
    };
    this.video.requestVideoFrameCallback(presented);
    this.#followPointer();
  }

  seek(frame) {
    clearTimeout(this.#retrying);
    [this.#next, this.#retries] = [frame, 0];
    if (!this.#seeking) this.#seekNext();
  }

  run() {
    const { video, player } = this;
    clearTimeout(this.#holding);
    if (!player.playing) return video.pause();
    video.playbackRate = player.speed;
    // A pause or another recording interrupts the start of playback, which is no fault.
    if (!this.#seeking && !video.ended) video.play().catch(() => {});
  }

  /** The copy's frames are evenly spaced. Where the file's are not, its speed is steered. */
  keepPace() {
    const { video, player } = this;
    if (!this.uneven || this.#seeking) return;
    const [{ edges, rate }, time] = [player.recording, player.timeIn(LOOK_AHEAD_SECONDS)];
    const frame = frameAt(edges, time);
    const position = frame + (time - edges[frame]) / (edges[frame + 1] - edges[frame]);
    const speed = (position / rate - video.currentTime) / LOOK_AHEAD_SECONDS;
    video.playbackRate = speed < SLOWEST ? 0 : Math.min(speed, FASTEST);
  }

  close() {
    this.#open.abort();
    clearTimeout(this.#retrying);
    clearTimeout(this.#holding);
    this.video.removeAttribute("src");
    this.video.load();
  }

  /** After two quick seeks Chromium can leave the first on screen, though it reports the second. */
  #showStill() {
    const { still, video } = this;
    still.hidden = this.player.playing;
    if (still.hidden) return;
    [still.width, still.height] = [video.videoWidth, video.videoHeight];
    still.getContext("2d").drawImage(video, 0, 0);
  }

  #seekNext() {
    // Inside the frame: its very start can round to the frame before.
    const { playing, recording } = this.player;
    const inside = playing ? 0.1 : 0.5 + this.#retries / 10;
    this.video.currentTime = (this.#next + inside) / recording.rate;
    [this.#sought, this.#next, this.#seeking] = [this.#next, null, true];
  }

  #arrive() {
    this.notice.hidden = true;
    if (this.#painted === this.#sought) this.player.present(this.#sought);
    if (this.#next !== null) return this.#seekNext();
    this.#seeking = false;
    this.player.resync();
    this.run();
    this.#retrying = setTimeout(() => this.#retry(), RETRY_MS);
  }

  /** A busy Chromium can end a seek and never show its frame. It ignores one to the same time. */
  #retry() {
    const settled = this.player.playing || this.#seeking || this.#painted === this.#sought;
    if (settled || this.#retries === MOST_RETRIES) return;
    [this.#next, this.#retries] = [this.player.frame, this.#retries + 1];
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

  async #explain(src) {
    const response = await fetch(src, { headers: { Range: "bytes=0-0" } }).catch(() => null);
    const reason = response?.status === 404 ? await response.text() : "Open it again to retry.";
    Object.assign(this.notice, {
      hidden: false,
      textContent: `The video cannot be shown. ${reason}`,
    });
  }

  #followPointer() {
    const { element } = this;
    const place = (scale, x, y) => {
      const within = (shift, size) => clamp(shift, size * (1 - scale), 0);
      this.#zoom = { scale, x: within(x, element.clientWidth), y: within(y, element.clientHeight) };
      const transform = `translate(${this.#zoom.x}px, ${this.#zoom.y}px) scale(${scale})`;
      this.video.style.transform = this.still.style.transform = transform;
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
