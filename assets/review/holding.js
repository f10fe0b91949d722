/** Labelling during playback: a class's key is held for as long as the finding lasts. */

const TAP_MS = 250;

export class Holding {
  /** @type {{code: string, began: number, start: number, stop: number, ended: Function} | null} */
  #held = null;

  /**
   * @param {import("../player/viewer.js").Viewer} viewer
   * @param {import("./outbox.js").Outbox} outbox Told that a label is on its way.
   */
  constructor({ player, timeline }, outbox) {
    Object.assign(this, { player, timeline, outbox });
    player.addEventListener("frame", () => this.#follow());
  }

  /** @returns {import("../timeline/lanes.js").Span | undefined} The frames played so far. */
  get span() {
    return this.#held ? [this.#held.start, this.#held.stop] : undefined;
  }

  /**
   * @param {KeyboardEvent} press
   * @param {(span: number[], isTap: boolean) => any} ended Labels the frames, in one edit.
   */
  begin({ code, timeStamp }, ended) {
    const start = this.player.frame;
    this.#held = { code, began: timeStamp, start, stop: start + 1, ended };
    this.outbox.expect(1);
  }

  /**
   * Ends the hold, if there is one. A tap covers only the frame that it began on.
   * @param {number} time When it ended, on the clock of events.
   * @param {string} [code] Ends only this key's hold.
   */
  end(time, code = this.#held?.code) {
    if (!this.#held || code !== this.#held.code) return undefined;
    const { began, start, stop, ended } = this.#held;
    const isTap = time - began < TAP_MS;
    this.#held = null;
    try {
      return ended([start, isTap ? start + 1 : stop], isTap);
    } finally {
      this.outbox.expect(-1);
    }
  }

  /** A hold reaches the end of a loop, and does not go round with it. */
  #follow() {
    const [held, { frame, recording }] = [this.#held, this.player];
    if (!held) return;
    held.stop = frame === 0 && held.stop > 1 ? recording.frames : Math.max(held.stop, frame + 1);
    this.timeline.setSelection(this.span);
  }
}
