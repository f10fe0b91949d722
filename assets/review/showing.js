/** Shows a recording with what its reader may see of it, and keeps that in step with the edits. */

import { beforeRetry, latest, Refusal } from "../shared/calls.js";
import { recall } from "./place.js";

export class Showing {
  /** @type {import("./sight.js").Sight} That of the recording on show. */
  sight = "own";
  /** The recording that the user asked for could not be opened. */
  isLost = false;
  /** Whether labels on the open recording count as blind. */
  #blind = false;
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

  /**
   * @param {object} scene From `fetch`.
   * @param {number} [frame]
   * @param {import("./queue.js").Entry} [entry] The one that led here.
   */
  show(scene, frame, entry) {
    if (this.closed.aborted) return;
    const { screen } = this;
    const { viewer, questions, queue } = screen;
    if (scene.stale || scene.readers !== screen.data.readers.length) screen.ask("rerun");
    const moved = scene.recording.id !== viewer.player.recording?.id;
    const isRevealed = scene.sight === "model" && this.sight !== "model";
    [this.sight, this.#drawn] = [scene.sight, scene.answers];
    screen.root.classList.toggle("dg-lost", (this.isLost = false));
    Object.assign(questions, { all: scene.questions, shared: scene.lanes ?? [] });
    queue.offer(scene);
    queue.follow(scene.recording.id, entry);
    if (moved || entry) questions.id = screen.round[0];
    this.followQuestion();
    const { lanes, current } = questions;
    viewer.show({ recording: scene.recording, classes: current.classes, lanes }, frame);
    screen.heat.refresh();
    if (moved) screen.labelling.unmark();
    screen.layout.show(scene);
    this.showLabels(scene, false);
    if (frame === undefined) screen.why.refresh();
    if (this.isBehind) this.refit();
    if (isRevealed) screen.lesson.learn();
  }

  lose() {
    this.screen.root.classList.toggle("dg-lost", (this.isLost = true));
  }

  /** Shows what Python says of the open recording's labels. */
  showLabels(labels, hasNewLanes = true) {
    const { questions, outbox, labelling, queue, layout } = this.screen;
    questions.update(labels.questions);
    this.#blind = labels.blind;
    this.draw(hasNewLanes);
    if (outbox.pending.length) return;
    labelling.showSteps(labels);
    queue.suggest(labels.few);
    layout.showSide(labels.test);
  }

  /** Has "Why this label?" and the heat map ask about the current question, unless the model is hidden. */
  followQuestion() {
    const { questions, why, heat, call } = this.screen;
    const { api, name, looks } = questions.current;
    const ask = (what, body) => call(what, body, api);
    why.follow(this.sight === "model" ? ask : null, questions.all.length > 1 ? name : "");
    heat.follow(looks ? ask : null, `${api} ${looks}`);
  }

  draw(hasNewLanes = true) {
    const { viewer, questions, labelling, sightControls, isSettling } = this.screen;
    const { lanes, current } = questions;
    const { recording } = viewer.player;
    if (hasNewLanes) viewer.show({ recording, classes: current.classes, lanes });
    // Else the picture would change its size from one question to the next.
    viewer.timeline.track.style.minHeight = `${questions.mostHeight}px`;
    questions.draw();
    labelling.show(current, this.sight === "model");
    sightControls.show(this.sight, this.#blind, isSettling, this.screen.awaitsModel);
  }

  /** Keys do not wait for it: by the time they ran, the playhead could be somewhere else. */
  reload = latest(
    async () => {
      const { inTurn, viewer, lesson } = this.screen;
      const { player } = viewer;
      await inTurn(() => player.recording ?? this.screen.start());
      if (!player.recording || this.closed.aborted) return;
      const scene = await this.fetch(player.recording.id, this.sight);
      const isSame = () => player.recording.id === scene.recording.id && this.sight === scene.sight;
      inTurn(() => isSame() && this.show(scene));
      lesson.learn();
    },
    (error) => this.screen.say(error.message),
  );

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
      this.showLabels(labels);
      screen.why.refresh();
    },
    (error) => this.screen.say((this.#failure = error).message),
  );
}
