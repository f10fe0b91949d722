/** Fetches a recording with what its reader may see of it, and keeps that in step with the edits. */

import { beforeRetry, latest, Refusal } from "../shared/calls.js";
import { recall } from "./place.js";

export class Showing {
  /** @type {import("./sight.js").Sight} That of the recording on show. */
  sight = "own";
  /** How many edits have been saved, and how many of them the lanes on show take in. */
  #answers = 0;
  #drawn = 0;
  /** Why the last refit failed, if it did. */
  #failure = null;

  /**
   * @param {import("./review.js").Review} screen
   * @param {AbortSignal} closed
   */
  constructor(screen, closed) {
    Object.assign(this, { screen, closed });
  }

  async fetch(recording, sight) {
    const [{ signals = [] }, answers] = [recall(this.screen.project), this.#answers];
    const scene = await this.screen.call("review/open", { recording, sight, signals });
    return { ...scene, answers };
  }

  /** Notes that a fetched scene is going on show. */
  begin({ sight, answers }) {
    [this.sight, this.#drawn] = [sight, answers];
  }

  /** Whether an edit has been saved that the lanes may not take in. */
  get isBehind() {
    return this.#drawn !== this.#answers;
  }

  /** Notes that an edit has been saved. */
  count() {
    this.#answers++;
  }

  /** Waits until the model's lanes take in every edit so far, but never for the learner. */
  async catchUp() {
    await this.screen.outbox.flush();
    while (this.isBehind && !this.closed.aborted) {
      await this.refit();
      if (this.#failure instanceof Refusal) throw this.#failure;
      if (this.#failure) await beforeRetry();
    }
  }

  refit = latest(
    async () => {
      const [{ screen, sight }, answers] = [this, this.#answers];
      const recording = screen.viewer.player.recording.id;
      this.#failure = null;
      const labels = await screen.call("review/labels", { recording, sight });
      const isSame = recording === screen.viewer.player.recording.id && sight === this.sight;
      if (!isSame || answers !== this.#answers || this.closed.aborted) return;
      this.#drawn = answers;
      screen.showLabels(labels);
      screen.why.refresh();
    },
    (error) => this.screen.say((this.#failure = error).message),
  );
}
