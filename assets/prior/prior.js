/** The Prior screen. A held control previews its prior, and saves it when it is let go. */

import { loadStyles } from "../load.js";
import { Viewer } from "../player/viewer.js";
import { outboxOf, savedSign } from "../review/outbox.js";
import { recall, remember } from "../review/place.js";
import { call, latest } from "../shared/calls.js";
import { button, icon, make, mounting, select } from "../shared/dom.js";
import { Examples, Patterns } from "./patterns.js";
import { Sliders } from "./sliders.js";

await Promise.all(["review/review.css", "prior/prior.css"].map(loadStyles));

const FORM_MS = 120;

class PriorScreen {
  viewer = new Viewer();
  #mounted = new AbortController();
  /** @type {import("./sliders.js").Change | null} What is being tried, and not yet saved. */
  #trying = null;
  #held = null;
  #dragging = false;
  #frames = null;
  #formed = 0;
  /** Counts the previews. One that starts while a recording opens makes that answer out of date. */
  #asked = 0;
  #message = make("p.dg-refusal", { role: "alert" });
  #notices = make("p.dg-doubt", { role: "note" });
  #totals = make("div.dg-totals", { role: "status", "aria-label": "Whole project" });
  #chooser = select("Recording", [], (id) => this.#open(id));
  #undo = button("Undo", () => this.#send("undo"), icon("undo"), "Undo");

  constructor(root, { data }) {
    Object.assign(this, { api: data.api, project: data.project, votes: data.votes });
    const handlers = {
      preview: (change, input) => {
        [this.#trying, this.#held, this.#dragging] = [change, input, true];
        this.#refresh();
      },
      save: (change) => this.#send("change", change),
      release: () => this.#dragging && ((this.#dragging = false), this.#settle()),
    };
    this.outbox = outboxOf(data);
    this.sliders = new Sliders(handlers);
    this.examples = new Examples();
    this.patterns = new Patterns(handlers, (frames) => ((this.#frames = frames), this.#refresh()));
    this.#layOut(root);

    const until = this.#mounted;
    const refused = ({ detail }) => (
      this.#say(detail.answer, " It was not saved."),
      this.#settle()
    );
    this.outbox.addEventListener("saved", () => (this.#say(), this.#settle()), until);
    this.outbox.addEventListener("refused", refused, until);
    addEventListener("focus", () => !this.#dragging && this.#open(this.#chooser.value), until);
    this.#start().catch((error) => this.#say(error));
  }

  update({ data, setTriggerValue }) {
    this.rerun = () => setTriggerValue("rerun", true);
    if (this.votes !== (this.votes = data.votes)) this.#open(this.#chooser.value);
  }

  close() {
    this.#mounted.abort();
    this.viewer.close();
  }

  async #start() {
    const { recordings, suggested } = await call(this.api, "prior/recordings");
    this.#chooser.append(...recordings.map(([id, name]) => new Option(name, id)));
    this.#chooser.value = recall(this.project).recording;
    this.#chooser.value ||= suggested;
    await this.#open(this.#chooser.value);
  }

  #open = latest(
    async (recording) => {
      if (!recording) return;
      const asked = this.#asked;
      const opening = [
        call(this.api, "prior/open", { recording }),
        call(this.api, "prior/form", { recording, change: null, frames: this.#frames }),
      ];
      this.#count();
      const [scene, form] = await Promise.all(opening);
      if (this.#mounted.signal.aborted) return;
      if (scene.stale) this.rerun();
      if (recall(this.project).recording !== recording)
        remember(this.project, { recording, frame: 0 });
      this.viewer.show(
        scene,
        this.viewer.player.recording ? undefined : recall(this.project).frame,
      );
      if (this.#trying || asked !== this.#asked) await this.#refresh();
      else this.#showForm(form);
    },
    (error) => this.#say(error),
  );

  #send(action, change) {
    this.#dragging = false;
    this.outbox.send("prior/save", { action, ...change }, this.api);
  }

  /** Once nothing is held or on its way, shows the saved prior and its totals. */
  async #settle() {
    if (this.#dragging || this.outbox.pending.length) return;
    this.#trying = this.#held = null;
    if (!this.viewer.player.recording) return this.#open(this.#chooser.value);
    await this.#refresh();
    this.#count();
  }

  /** The timeline comes first. While a control moves, the rest follows a few times a second. */
  #refresh = latest(
    async () => {
      const [{ recording }, change] = [this.viewer.player, this.#trying];
      const body = { recording: recording.id, change };
      this.#asked++;
      const answer = await call(this.api, "prior/preview", body).catch((error) => error);
      // The change has been saved or refused meanwhile, and that is the last word on it.
      if (change && !this.#trying) return;
      if (answer instanceof Error) throw answer;
      if (recording !== this.viewer.player.recording || this.#mounted.signal.aborted) return;
      this.viewer.update(answer.lanes);
      if (change) this.#say();
      if (change !== this.#trying && performance.now() - this.#formed < FORM_MS) return;
      this.#showForm(await call(this.api, "prior/form", { ...body, frames: this.#frames }));
    },
    (error) => this.#say(error),
  );

  #showForm(form) {
    this.sliders.show(form, this.#held);
    // A question about whole recordings has no order in time, and so no patterns or examples.
    for (const part of [this.patterns, this.examples]) {
      part.element.hidden = !form.patterns;
      if (form.patterns) part.show(form, this.#held);
    }
    this.#undo.disabled = !form.undos;
    this.#formed = performance.now();
  }

  /** The totals wait for the learner, so the timeline is drawn again once they are in. */
  #count = latest(
    async () => {
      this.#totals.ariaBusy = true;
      const { rows, flips, score, notices } = await call(this.api, "prior/totals");
      const line = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
      const head = line("th", ["Whole project", "Prior expects", "Labels show"]);
      const table = make("table", {}, head, ...rows.map((cells) => line("td", cells)));
      this.#totals.replaceChildren(table, make("p", {}, flips), make("p", {}, score));
      this.#notices.textContent = notices.join(" ");
      if (!this.#trying && this.viewer.player.recording) await this.#refresh();
      this.#totals.ariaBusy = false;
    },
    (error) => this.#say(error),
  );

  #say(error, outcome = "") {
    this.#message.textContent = error ? error.message + outcome : "";
  }

  #layOut(root) {
    const preset = (title, action) => button(title, () => this.#send(action));
    const head = make(
      "div.dg-bar.dg-top",
      {},
      make("h2.dg-fill", {}, "What do you expect?"),
      savedSign(this.outbox, this.#mounted),
      this.#undo,
    );
    const presets = make(
      "div.dg-bar",
      {},
      preset("From the votes", "votes"),
      preset("From my expert labels", "expert"),
      preset("Uniform", "uniform"),
    );
    const parts = [this.sliders.element, presets, this.#message, this.#notices];
    const controls = make("section.dg-panel", {}, ...parts);
    const viewer = this.viewer.fill(make("div"));
    const stage = this.viewer.player.element;
    viewer.prepend(make("div.dg-beside", {}, stage, this.examples.element));
    const choice = make("label.dg-bar.dg-top", {}, "Try it on", this.#chooser);
    root.classList.add("dg-screen", "dg-prior");
    root.append(
      make("div.dg-column", {}, head, controls, make("section.dg-panel", {}, this.#totals)),
      make("div.dg-column", {}, choice, viewer, this.patterns.element),
    );
  }
}

export default mounting(PriorScreen);
