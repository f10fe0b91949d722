/** The Review screen: its commands, which run one at a time and in order. */

import { Grid } from "../grid/grid.js";
import { loadStyles } from "../load.js";
import { takesKeys, Viewer } from "../player/viewer.js";
import { call, Refusal } from "../shared/calls.js";
import { mounting } from "../shared/dom.js";
import { lastUpTo, spanAt } from "../timeline/lanes.js";
import { Heat } from "./heat.js";
import { commandFor } from "./keys.js";
import { Labelling } from "./labelling.js";
import { Layout } from "./layout.js";
import { Lesson } from "./lesson.js";
import { outboxOf, savedSign } from "./outbox.js";
import { followPlayer, readAddress, recall, remember, takeQueueFromAddress } from "./place.js";
import { Questions } from "./questions.js";
import { Queue } from "./queue.js";
import { readerButton } from "./reader.js";
import { Showing } from "./showing.js";
import { SightControls } from "./sight.js";
import { Why } from "./why.js";

await loadStyles("review/review.css");

const SECONDS_AROUND_A_MARK = 15;
const HIDDEN = "The model and the votes are hidden.";

export class Review {
  viewer = new Viewer({
    moveEdge: (edge, to) => this.#moveEdge(edge, to),
    pick: ({ question }) => question !== undefined && this.act(() => this.turnTo(question)),
  });
  /** @type {Grid | null} While it is open, it has the screen and the keys. */
  grid = null;
  #mounted = new AbortController();
  #turn = Promise.resolve();
  /** @type {{question: number, id: string} | undefined} Where the last undo or redo took effect. */
  #turned;
  #readerButton;
  #prepared;

  constructor(root, { data }) {
    const { api, project, votes, reader } = data;
    Object.assign(this, { root, data, api, project, votes, reader });
    const [{ viewer }, until] = [this, this.#mounted];
    this.outbox = outboxOf(data);
    viewer.player.inTurn = this.act;
    this.showing = new Showing(this, until.signal);
    this.questions = new Questions(data.question, (id) => this.act(() => this.turnTo(id)));
    this.why = new Why(viewer, (id, frame) => this.act(() => this.#visit(id, frame)));
    this.heat = new Heat(viewer.player, () => this.act(this.toggleHeat));
    this.sightControls = new SightControls(viewer, (hide) => this.act(() => this.#hide(hide)));
    this.lesson = new Lesson(this.call, {
      wanted: () => this.showing.sight === "model",
      redraw: () => this.showing.refit(),
      done: () => this.queue.relearn(),
      show: () => this.act(() => this.#choose("changed")),
    });
    this.labelling = new Labelling(viewer, this);
    this.queue = new Queue(this.call, {
      open: (entry) => this.act(() => this.#enter(entry)),
      choose: (name) => this.act(() => this.#choose(name)),
      saved: () => this.outbox.flush(),
    });
    this.queue.offer({ assignment: data.assignment, readers: data.readers.length });
    this.#readerButton = readerButton(data, () => this.act(() => until.abort()));
    this.#readerButton.hidden = data.readers.length < 2;
    this.layout = new Layout(root, this, [savedSign(this.outbox, until), this.#readerButton]);

    const early = { signal: until.signal, capture: true };
    addEventListener("keydown", (event) => this.#press(event), early);
    addEventListener("keyup", ({ timeStamp, code }) => this.#letGo(timeStamp, code), early);
    // No key comes up in a window that has lost the focus.
    addEventListener("blur", ({ timeStamp }) => this.#letGo(timeStamp), until);
    addEventListener("pagehide", ({ timeStamp }) => this.#letGo(timeStamp), until);
    addEventListener("focus", () => this.showing.reload(), until);
    addEventListener("dugong-open", ({ detail }) => this.#pick(detail), until);
    viewer.player.addEventListener("shown", () => this.#prepareNext());
    addEventListener("dugong-grid", ({ detail }) => this.#gridFromGallery(detail), until);
    followPlayer(project, viewer.player, until.signal);
    this.outbox.addEventListener("saved", ({ detail }) => this.#saved(detail), until);
    this.outbox.addEventListener("refused", ({ detail }) => this.#refused(detail), until);
    this.inTurn(() => this.start());
  }

  update({ data, setTriggerValue }) {
    this.ask = (name, value = true) => setTriggerValue(name, value);
    this.#readerButton.hidden = data.readers.length < 2;
    const { question, fresh } = this.data;
    const hasNewVotes = this.votes !== data.votes;
    [this.data, this.votes] = [data, data.votes];
    if (question !== data.question) this.act(() => this.#rehome(data));
    if (fresh !== data.fresh) this.inTurn(() => this.#followRun());
    else if (hasNewVotes) this.showing.reload();
  }

  close() {
    this.labelling.holding.end(performance.now());
    this.#mounted.abort();
    this.grid?.close();
    this.queue.close();
    this.viewer.close();
  }

  /** Makes a call as this screen's reader. `api` names the question, by default the queue's. */
  call = (name, body, api = this.api) => call(api, name, { ...body, reader: this.reader });

  /** Keys and clicks wait for those before them, so one made after N acts on the next recording. */
  inTurn = (command) => {
    const run = () => !this.#mounted.signal.aborted && command();
    return (this.#turn = this.#turn.then(run).catch((error) => this.say(error.message)));
  };

  /** A command of the user's. It needs a recording, ends a hold, and clears the last message. */
  act = async (command) => {
    this.outbox.expect(1);
    this.#letGo(performance.now());
    await this.inTurn(() => this.viewer.player.recording && (this.say(""), command()));
    this.outbox.expect(-1);
  };

  say = (message, options) =>
    this.grid ? message && this.grid.say(message) : this.layout.say(message, options);

  /** Whether a class's key now settles a disagreement, and sets no label of the reader's own. */
  get isSettling() {
    return this.queue.name === "disagreements" && this.led?.settles === this.questions.current.id;
  }

  /** @returns {import("./place.js").Place["led"]} The entry that led to the open recording. */
  get led() {
    const { led } = recall(this.project);
    return led?.id === this.viewer.player.recording?.id ? led : null;
  }

  /** Sends an edit of the open recording, with the queue that led to those frames as its origin. */
  send = (action, details) => {
    if (this.showing.isLost)
      throw new Error("Nothing was labelled: the next recording did not open.");
    const { reader, led, viewer, showing, questions } = this;
    const [from, to] = led?.span ?? [0, Infinity];
    const { edge = from, start = edge - 1, stop = edge + 1 } = details ?? {};
    const origin = led && start < to && stop > from ? led.origin : "manual";
    const edit = { recording: viewer.player.recording.id, action, reader, sight: showing.sight };
    const body = { ...edit, ...details, ...(details && action !== "settle" && { origin }) };
    this.outbox.send("review/edit", body, questions.current.api);
    this.labelling[action === "undo" ? "redo" : "undo"].disabled = false;
  };

  undo = () => this.#travel("undo");
  redo = () => this.#travel("redo");
  openGallery = () => this.ask("gallery", { reader: this.reader, sight: this.#wantedSight });

  /** @param {string[] | null} recordings Their ids. By default the grid is of the queue. */
  openGrid(recordings = null) {
    this.viewer.player.set({ playing: false });
    this.grid?.close();
    this.root.append((this.grid = new Grid(this, recordings)).element);
    return this.grid.start();
  }

  closeGrid() {
    this.grid?.close();
    this.grid = null;
    this.queue.load(this.queue.name, true);
  }

  toggleHeat = () => {
    if (this.showing.sight !== "model") return this.say(HIDDEN);
    return this.heat.toggle() || this.say("No end model looks at this recording. See Train.");
  };

  accept = async () => {
    if (this.showing.sight !== "model") return this.say(HIDDEN);
    await this.showing.catchUp();
    const { player, timeline } = this.viewer;
    const episode = spanAt(timeline.lane("labels"), player.frame);
    const { whole } = this.questions.current;
    if (episode)
      return whole ? this.labelling.labelWhole(episode.label) : this.send("span", episode);
    if (whole) return this.say("The model has no answer yet. Press the digit of yours.");
    return this.say("The model proposes no episode here. Press E to go to the next one.");
  };

  /** @param {"episode" | "conflict"} what */
  async jump(what, direction) {
    if (this.showing.sight !== "model") return this.say(HIDDEN);
    if (what === "episode") await this.showing.catchUp();
    const { player, timeline } = this.viewer;
    const { conflicts } = this.questions.current;
    const { start } = what === "episode" ? timeline.lane("labels").spans : conflicts;
    const frame =
      start[direction > 0 ? lastUpTo(start, player.frame) + 1 : lastUpTo(start, player.frame - 1)];
    if (frame !== undefined) return player.step(frame - player.frame);
    return this.say(`No ${what} begins ${direction > 0 ? "after" : "before"} this frame.`);
  }

  async advance(places) {
    const entry = await this.queue.step(places);
    if (entry) await this.#enter(entry);
    else this.say(places > 0 ? this.queue.lastWords : "This is the start of the queue.");
  }

  /** Follows an answer with the next question, or after the last with the next recording. */
  moveOn = () => {
    const { round } = this;
    const next = round[round.indexOf(this.questions.current.id) + 1];
    return next === undefined || this.isSettling ? this.advance(1) : this.turnTo(next);
  };

  /** Makes the keys answer the question with this id. */
  turnTo(id) {
    this.questions.id = id;
    this.showing.followQuestion();
    this.showing.draw();
    this.why.refresh();
    this.heat.refresh();
  }

  /** @returns {number[]} The ids of the questions to answer on this recording, in order. */
  get round() {
    return this.queue.current?.questions ?? this.questions.fromHome;
  }

  /** Whether the model is wanted, and cannot be shown until the sources have been run. */
  get awaitsModel() {
    return !this.data.fresh && (recall(this.project).sight ?? "model") === "model";
  }

  get #wantedSight() {
    return this.awaitsModel ? "own" : (recall(this.project).sight ?? "model");
  }

  /** The sight on show, unless that only stands in for the model's. */
  get #chosenSight() {
    return this.awaitsModel ? "model" : this.showing.sight;
  }

  /** A run has begun or ended, which takes the model away or brings it. */
  async #followRun() {
    const { recording } = this.viewer.player;
    if (!recording) return this.start();
    if (this.data.fresh && !this.queue.entries.length) this.queue.load(this.queue.name);
    return this.#open(recording.id);
  }

  /** Opens the recording that a link names, or an assignment's, or the last one seen. */
  async start() {
    const [place, asked] = [recall(this.project), takeQueueFromAddress()];
    const linked = place.outdated === location.search ? null : readAddress();
    const isAssigned = !place.queue && this.data.assignment?.waiting;
    const queue = this.queue.known(asked ?? (isAssigned ? "assignment" : place.queue));
    if (queue !== (place.queue ?? "all") || asked) this.#turnToQueue(queue);
    // The other queues may take a while to rank, and the recording does not wait for them.
    const isListed = Boolean(asked) || queue === "assignment";
    if (isListed) await this.queue.load(queue, true);
    if ((asked || (isAssigned && !linked)) && this.queue.entries.length) {
      await this.#enter(this.queue.first());
    }
    const { recording = null, frame = 0 } = linked ?? place;
    if (!this.viewer.player.recording) {
      this.queue.name = queue;
      await this.#open(recording, frame).catch(async (error) => {
        if (!(error instanceof Refusal) || recording === null) throw error;
        await this.#open(null, 0);
        if (linked) this.say(error.message);
      });
      if (!isListed) this.queue.load(queue);
    }
    this.lesson.learn();
  }

  /** The question has been changed at the top of the page. */
  #rehome({ api, question }) {
    [this.api, this.questions.home] = [api, question];
    this.turnTo(question);
    if (this.queue.isForOneQuestion) this.queue.load(this.queue.name, true);
    if (this.grid) return this.openGrid(this.grid.recordings);
  }

  #turnToQueue(queue) {
    remember(this.project, { queue, sight: this.queue.sightIn(queue, this.#chosenSight) });
  }

  async #choose(queue) {
    this.#turnToQueue(queue);
    await this.queue.load(queue, true);
    if (queue !== "all" && this.queue.entries.length) return this.#enter(this.queue.first());
    // An empty queue is no reason to give away the recording that is being read blind.
    if (this.#chosenSight === "own") remember(this.project, { sight: "own" });
    if (this.showing.sight === this.#wantedSight) return this.showing.draw();
    return this.#open(this.viewer.player.recording.id);
  }

  /** Hides the model or shows it. A queue that the model has ranked would give it away. */
  async #hide(hidden) {
    const { queue, viewer } = this;
    if (hidden && queue.followsModel) await this.#choose("all");
    const without = queue.name === "disagreements" ? "readers" : "own";
    remember(this.project, { sight: hidden ? without : "model" });
    try {
      await this.#open(viewer.player.recording.id);
    } finally {
      this.showing.draw();
    }
  }

  #pick(id) {
    this.ask("rerun");
    this.inTurn(() => this.#visit(id, 0));
  }

  #gridFromGallery(recordings) {
    this.ask("rerun");
    this.inTurn(() => this.openGrid(recordings));
  }

  /** Opens a frame that no queue led to. */
  #visit(id, frame) {
    remember(this.project, { led: null });
    return this.#open(id, frame);
  }

  /** @param {import("./queue.js").Entry} entry */
  async #enter(entry) {
    const [{ id, span, frame, origin, marked }, { timeline, player }] = [entry, this.viewer];
    if (this.queue.followsModel) remember(this.project, { sight: "model" });
    try {
      const scene = await this.#fetch(id);
      const settles = this.queue.name === "disagreements" ? entry.questions[0] : null;
      remember(this.project, { led: origin ? { origin, id, span, settles } : null });
      this.showing.show(scene, frame, entry);
    } catch (error) {
      // Keys that were meant for the next recording must not label this one.
      this.showing.lose();
      throw error;
    }
    const { edges } = timeline.axis;
    const frames = span ?? [0, edges.length - 1];
    const [from, to] = frames.map((edge) => edges[edge]);
    const around = marked ? SECONDS_AROUND_A_MARK : 0;
    const length = Math.min(to - from + 2 * around, edges.at(-1) - edges[0]);
    if (span) timeline.moveTo(from - around, length);
    this.labelling.unmark();
    if (marked) player.set({ selection: frames });
  }

  async #open(recording, frame) {
    this.showing.show(await this.#fetch(recording), frame);
  }

  /** Where a clip takes only a few keys, the next one's first piece is made meanwhile. */
  #prepareNext() {
    const [{ id, video }, { next }] = [this.viewer.player.recording, this.queue];
    if (!video || !next || next === this.#prepared || !this.questions.takeOneKey) return;
    this.#prepared = next;
    fetch(`${video.replace(id, next.id)}/piece/0`, { method: "HEAD" }).catch(() => {});
  }

  /** Labels that were made blind are saved before an answer is fetched, which would spoil them. */
  async #fetch(recording) {
    const isAnyBlind = this.outbox.pending.some(({ body }) => body.sight !== "model");
    if (isAnyBlind && this.#wantedSight !== "own") await this.outbox.flush();
    return this.showing.fetch(recording, this.#wantedSight);
  }

  /** Where a key answers and moves on, undo goes back to what it has taken back. */
  async #travel(action) {
    this.#turned = undefined;
    this.send(action);
    const isDisputes = this.queue.name === "disagreements";
    if (!this.questions.takeOneKey && !isDisputes) return;
    await this.outbox.flush();
    if (!this.#turned) return;
    const { id, question } = this.#turned;
    if (isDisputes && !this.queue.passed(id, question)) await this.queue.load(this.queue.name);
    const entry = this.queue.passed(id, question);
    if (id !== this.viewer.player.recording.id || (entry && isDisputes)) {
      await (entry ? this.#enter(entry) : this.#visit(id, 0));
    }
    this.turnTo(question);
  }

  #saved({ name, body, answer }) {
    this.grid?.answered({ body, answer });
    this.showing.count();
    const { recording } = this.viewer.player;
    if (!recording) return;
    // The learner starts once the open recording is drawn, so that it does not slow that down.
    this.showing.refit().then(this.lesson.learn);
    // Tabs share the outbox, and one of them may be another reader's.
    if (name !== "review/edit" || body.reader !== this.reader) return;
    const { turned, labelled, replaced, tested = [] } = answer;
    if (body.sight === "model") this.lesson.expect(tested.length > 0);
    this.queue.dropTested(tested);
    if (replaced) this.say(replaced, { undo: !this.outbox.pending.length });
    this.#turned = turned[0];
    if (turned.length && !turned.some(({ id }) => id === recording.id)) {
      this.say(`${body.action === "undo" ? "Undid" : "Redid"} a change to ${turned[0].name}.`);
    }
    this.queue.tick(labelled);
    if (body.recording === recording.id && body.sight === this.showing.sight) {
      this.showing.showLabels(answer);
    }
  }

  #refused({ body, answer }) {
    this.grid?.answered({ body, answer });
    this.say(answer.message);
    if (this.viewer.player.recording) this.showing.refit();
  }

  #moveEdge(edge, to) {
    const [{ player }, { id }] = [this.viewer, this.questions.current];
    const dragged = player.recording;
    this.act(() => {
      const isSame = dragged === player.recording && id === this.questions.current.id;
      if (edge !== to && isSame) this.send("edge", { edge, to });
      this.labelling.unmark();
    });
  }

  #press(event) {
    if (!event.repeat) this.#letGo(event.timeStamp);
    if (takesKeys(event.target, event.key) || document.querySelector("[role=dialog]")) return;
    const command = this.grid ? this.grid.commandFor(event) : commandFor(event, this);
    if (command === undefined) return;
    if (event.key !== "Escape") event.preventDefault();
    // Streamlit has keys of its own, such as C to clear its caches.
    event.stopPropagation();
    if (command) this.act(command);
  }

  /** Ends the hold of this key, or of any. */
  #letGo(time, code) {
    this.inTurn(() => this.labelling.holding.end(time, code));
  }
}

export default mounting(Review);
