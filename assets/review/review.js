/** The Review screen. */

import { loadStyles } from "../load.js";
import { takesKeys, Viewer } from "../player/viewer.js";
import { beforeRetry, call, latest, Refusal } from "../shared/calls.js";
import { button, icon, make, mounting, popup } from "../shared/dom.js";
import { lastUpTo, spanAt } from "../timeline/lanes.js";
import { commandFor, keyHelp } from "./keys.js";
import { Labelling } from "./labelling.js";
import { Lesson, TEST_PATIENT } from "./lesson.js";
import { outboxOf, savedSign } from "./outbox.js";
import { readAddress, recall, remember, writeAddress } from "./place.js";
import { Queue } from "./queue.js";
import { Why } from "./why.js";

await loadStyles("review/review.css");

const ADDRESS_MS = 250;
const SECONDS_AROUND_A_CHANGE = 15;

export class Review {
  viewer = new Viewer({ moveEdge: (edge, to) => this.#moveEdge(edge, to) });
  #mounted = new AbortController();
  #turn = Promise.resolve();
  #conflicts = null;
  /** The recording that the user asked for could not be opened. */
  #lost = false;
  /** How many edits have been saved, and how many of them the lanes on show take in. */
  #answers = 0;
  #drawn = 0;
  /** Why the last refit failed, if it did. */
  #failure = null;
  #addressing = 0;
  #title = make("h2.dg-clip");
  #test = make("span.dg-badge", { title: TEST_PATIENT, hidden: true }, "Test patient");
  #message = make("span.dg-message", { role: "alert" });
  #takeBack = button("Undo this", ({ detail }) => detail > 1 || this.act(() => this.send("undo")));
  #signals = make("div.dg-pop.dg-signals");

  constructor(root, { data }) {
    Object.assign(this, { api: data.api, project: data.project, votes: data.votes });
    const [{ player }, until] = [this.viewer, this.#mounted];
    this.outbox = outboxOf(data);
    player.inTurn = this.act;
    this.why = new Why(this.viewer, (id, frame) => this.act(() => this.#visit(id, frame)));
    this.lesson = new Lesson(this.api, {
      redraw: () => this.#refit(),
      done: () => this.queue.relearn(),
      show: () => this.act(() => this.#choose("changed")),
    });
    this.labelling = new Labelling(this.viewer, this);
    this.queue = new Queue(this.api, {
      open: (entry) => this.act(() => this.#enter(entry)),
      choose: (name) => this.act(() => this.#choose(name)),
      saved: () => this.outbox.flush(),
    });
    this.#layOut(root);

    addEventListener("keydown", (event) => this.#press(event), {
      signal: until.signal,
      capture: true,
    });
    addEventListener("focus", () => this.#reload(), until);
    addEventListener("dugong-open", ({ detail }) => this.#pick(detail), until);
    player.addEventListener("frame", () => this.#address());
    this.outbox.addEventListener("saved", ({ detail }) => this.#saved(detail), until);
    this.outbox.addEventListener("refused", ({ detail }) => this.#refused(detail), until);
    this.inTurn(() => this.#start());
  }

  update({ data, setTriggerValue }) {
    this.ask = (name) => setTriggerValue(name, true);
    if (this.votes !== (this.votes = data.votes)) this.#reload();
  }

  close() {
    this.#mounted.abort();
    this.viewer.close();
    clearTimeout(this.#addressing);
  }

  /** Keys and clicks wait for those before them, so one made after N acts on the next recording. */
  inTurn = (command) => {
    const run = () => !this.#mounted.signal.aborted && command();
    return (this.#turn = this.#turn.then(run).catch((error) => this.say(error.message)));
  };

  /** A command of the user's, which needs a recording and clears the last message. */
  act = async (command) => {
    this.outbox.expect(1);
    await this.inTurn(() => this.viewer.player.recording && (this.say(""), command()));
    this.outbox.expect(-1);
  };

  say = (message, { undo = false } = {}) => {
    this.#message.textContent = this.#message.title = message;
    this.#takeBack.hidden = !undo;
  };

  /** Sends an edit of the open recording, with the queue that led to those frames as its origin. */
  send = (action, details) => {
    if (this.#lost) return this.say("Nothing was labelled: the next recording did not open.");
    const [{ id }, { led }] = [this.viewer.player.recording, recall(this.project)];
    const [from, to] = led?.span ?? [0, Infinity];
    const { edge = from, start = edge - 1, stop = edge + 1 } = details ?? {};
    const origin = led?.id === id && start < to && stop > from ? led.queue : "manual";
    this.outbox.send("review/edit", {
      recording: id,
      action,
      ...(details && { ...details, origin }),
    });
    this.labelling[action === "undo" ? "redo" : "undo"].disabled = false;
  };

  accept = async () => {
    await this.#catchUp();
    const { player, timeline } = this.viewer;
    const episode = spanAt(timeline.lane("labels"), player.frame);
    if (episode) this.send("span", episode);
    else this.say("The model proposes no episode here. Press E to go to the next one.");
  };

  /** @param {"episode" | "conflict"} what */
  async jump(what, direction) {
    if (what === "episode") await this.#catchUp();
    const { player, timeline } = this.viewer;
    const { start } = what === "episode" ? timeline.lane("labels").spans : this.#conflicts;
    const frame =
      start[direction > 0 ? lastUpTo(start, player.frame) + 1 : lastUpTo(start, player.frame - 1)];
    if (frame !== undefined) player.step(frame - player.frame);
    else this.say(`No ${what} begins ${direction > 0 ? "after" : "before"} this frame.`);
  }

  async advance(places) {
    const entry = await this.queue.step(places);
    if (entry) await this.#enter(entry);
    else this.say(`This is the ${places > 0 ? "end" : "start"} of the queue.`);
  }

  async #start() {
    const place = recall(this.project);
    const linked = place.outdated === location.search ? null : readAddress();
    const { recording = null, frame = 0 } = linked ?? place;
    await this.#open(recording, frame).catch(async (error) => {
      if (!(error instanceof Refusal) || recording === null) throw error;
      await this.#open(null, 0);
      if (linked) this.say(error.message);
    });
    this.queue.load(place.queue ?? "all");
    this.lesson.learn();
  }

  async #choose(queue) {
    remember(this.project, { queue });
    await this.queue.load(queue, true);
    if (queue !== "all" && this.queue.entries.length) await this.advance(1);
  }

  #pick(id) {
    this.ask("rerun");
    this.inTurn(() => this.#visit(id, 0));
  }

  /** Opens a frame that no queue led to. */
  #visit(id, frame) {
    remember(this.project, { led: null });
    return this.#open(id, frame);
  }

  /** @param {import("./queue.js").Entry} entry */
  async #enter(entry) {
    const [{ id, span, frame }, { timeline }, queue] = [entry, this.viewer, this.queue.name];
    try {
      await this.#open(id, frame, entry);
    } catch (error) {
      // Keys that were meant for the next recording must not label this one.
      this.root.classList.toggle("dg-lost", (this.#lost = true));
      throw error;
    }
    remember(this.project, { led: queue === "all" ? null : { queue, id, span } });
    const { edges } = timeline.axis;
    const marked = span ?? [0, edges.length - 1];
    const [from, to] = marked.map((edge) => edges[edge]);
    const around = queue === "changed" ? SECONDS_AROUND_A_CHANGE : 0;
    const length = Math.min(to - from + 2 * around, edges.at(-1) - edges[0]);
    if (span) timeline.moveTo(from - around, length);
    this.labelling.unmark();
    if (queue === "changed") this.viewer.player.set({ selection: marked });
  }

  /** Keys do not wait for it: by the time they ran, the playhead could be somewhere else. */
  #reload = latest(
    async () => {
      await this.#turn;
      const { player } = this.viewer;
      if (!player.recording) return this.inTurn(() => player.recording ?? this.#start());
      const fetched = await this.#fetch(player.recording.id);
      this.inTurn(() => player.recording.id === fetched.scene.recording.id && this.#show(fetched));
      this.lesson.learn();
    },
    (error) => this.say(error.message),
  );

  async #open(recording, frame, entry) {
    this.#show(await this.#fetch(recording), frame, entry);
  }

  async #fetch(recording) {
    const [{ signals = [] }, answers] = [recall(this.project), this.#answers];
    const scene = await call(this.api, "review/open", { recording, signals });
    return { scene, signals, answers };
  }

  #show({ scene, signals, answers }, frame, entry) {
    if (this.#mounted.signal.aborted) return;
    if (scene.stale) this.ask("rerun");
    const moved = scene.recording.id !== this.viewer.player.recording?.id;
    [this.#conflicts, this.#drawn] = [scene.conflicts, answers];
    this.root.classList.toggle("dg-lost", (this.#lost = false));
    this.viewer.show(scene, frame);
    if (moved) this.labelling.unmark();
    this.#showExpert(scene.expert);
    this.queue.follow(scene.recording.id, entry);
    this.#title.textContent = this.#title.title = scene.recording.name;
    this.#listSignals(scene.signals, signals);
    if (frame === undefined) this.why.refresh();
    if (answers !== this.#answers) this.#refit();
  }

  #showExpert(expert) {
    this.labelling.show(expert);
    this.queue.suggest(expert.few);
    this.#test.hidden = !expert.test;
  }

  #saved({ name, body, answer }) {
    this.#answers++;
    const { recording } = this.viewer.player;
    if (!recording) return;
    // The learner starts once the open recording is drawn, so that it does not slow that down.
    this.#refit().then(this.lesson.learn);
    if (name !== "review/edit") return;
    const { touched, labelled, replaced, expert, tested } = answer;
    this.lesson.expect(tested.length > 0);
    this.queue.dropTested(tested);
    const isLast = !this.outbox.pending.length;
    if (replaced) this.say(replaced, { undo: isLast });
    if (touched.length && !touched.includes(recording.name)) {
      this.say(`${body.action === "undo" ? "Undid" : "Redid"} a change to ${touched[0]}.`);
    }
    this.queue.tick(labelled);
    if (body.recording !== recording.id) return;
    this.viewer.update([expert.lane]);
    if (isLast) this.#showExpert(expert);
  }

  #refused({ answer }) {
    this.say(answer.message);
    this.#refit();
  }

  /** Waits until the model's lanes take in every edit so far, but never for the learner. */
  async #catchUp() {
    await this.outbox.flush();
    while (this.#drawn !== this.#answers && !this.#mounted.signal.aborted) {
      await this.#refit();
      if (this.#failure instanceof Refusal) throw this.#failure;
      if (this.#failure) await beforeRetry();
    }
  }

  #refit = latest(
    async () => {
      const [{ recording }, answers] = [this.viewer.player, this.#answers];
      this.#failure = null;
      const { lanes, expert } = await call(this.api, "review/labels", { recording: recording.id });
      if (recording !== this.viewer.player.recording || answers !== this.#answers) return;
      if (this.#mounted.signal.aborted) return;
      this.#drawn = answers;
      this.viewer.update([...lanes, expert.lane]);
      if (!this.outbox.pending.length) this.#showExpert(expert);
      this.why.refresh();
    },
    (error) => this.say((this.#failure = error).message),
  );

  #moveEdge(edge, to) {
    const { player } = this.viewer;
    const dragged = player.recording;
    this.act(() => {
      if (edge !== to && dragged === player.recording) this.send("edge", { edge, to });
      this.labelling.unmark();
    });
  }

  #press(event) {
    if (takesKeys(event.target, event.key) || document.querySelector("[role=dialog]")) return;
    const command = commandFor(event, this);
    if (!command) return;
    if (event.key !== "Escape") event.preventDefault();
    // Streamlit has keys of its own, such as C to clear its caches.
    event.stopPropagation();
    this.act(command);
  }

  /** Browsers ration changes of address, so a reload finds the very latest place in storage. */
  #address() {
    const { player } = this.viewer;
    const [{ recording, frame }, outdated] = [player, location.search];
    remember(this.project, { recording: recording.id, frame, outdated });
    this.#addressing ||= setTimeout(() => {
      this.#addressing = 0;
      writeAddress(this.project, player.recording.name, player.frame);
      remember(this.project, { outdated: null });
    }, ADDRESS_MS);
  }

  #listSignals(known, shown) {
    const toggle = ({ target }) => {
      const boxes = [...this.#signals.querySelectorAll("input:checked")];
      remember(this.project, { signals: boxes.map((box) => box.value) });
      target.blur();
      this.#reload();
    };
    const box = (value) =>
      make("input", { type: "checkbox", value, checked: shown.includes(value), onchange: toggle });
    const rows = known.map((name) => make("label", {}, box(name), name));
    this.#signals.replaceChildren(...(rows.length ? rows : ["No source file defines a signal."]));
  }

  #layOut(root) {
    const { viewer } = this;
    const later = (command) => () => this.act(command);
    const jumps = (what) => [
      button(
        `Previous ${what}`,
        later(() => this.jump(what, -1)),
        icon("back"),
      ),
      make("small", {}, what),
      button(
        `Next ${what}`,
        later(() => this.jump(what, 1)),
        icon("forward"),
      ),
      make("span.dg-gap"),
    ];
    viewer.extras.append(
      ...jumps("episode"),
      ...jumps("conflict"),
      popup("Signals", this.#signals),
    );
    const head = make(
      "div.dg-bar.dg-top",
      {},
      button(
        "Previous recording",
        later(() => this.advance(-1)),
        icon("back"),
      ),
      button(
        "Next recording",
        later(() => this.advance(1)),
        "Next",
        make("kbd", {}, "N"),
      ),
      button("Gallery", () => this.ask("gallery"), icon("grid"), "Gallery"),
      ...[this.#title, this.#test, this.#message, this.#takeBack, make("span.dg-fill")],
      this.lesson.element,
      savedSign(this.outbox, this.#mounted),
      ...[this.labelling.undo, this.labelling.redo, keyHelp()],
    );
    const middle = make(
      "div.dg-middle",
      {},
      this.queue.element,
      viewer.player.element,
      this.why.element,
    );
    this.say("");
    this.root = root;
    root.classList.add("dg-screen", "dg-review");
    root.append(head, middle, viewer.transport, viewer.timeline.element, this.labelling.element);
  }
}

export default mounting(Review);
