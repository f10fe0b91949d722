/** A "Like this" rule's examples, and the best matches, each of which can become one. */

import { playhead } from "../builder/playhead.js";
import { shape } from "../builder/svg.js";
import { loadStyles } from "../load.js";
import { call } from "../shared/calls.js";
import { button, make, mounting } from "../shared/dom.js";
import { tell } from "./tell.js";

await Promise.all([loadStyles("timeline/timeline.css"), loadStyles("sources/examples.css")]);

const MOST_CHANNELS = 3;

/**
 * @typedef {object} Moment
 * @property {string} title
 * @property {string} [recording] Its id. An example that is left out has only a title.
 * @property {[number, number]} span
 * @property {[number, number]} context The frames that a sensor's picture shows.
 * @property {string} [picture] A video's.
 * @property {number} aspect
 * @property {boolean} [isLike] An example's.
 * @property {number} [likeness] A match's.
 * @property {boolean} [votesYes]
 */

class Examples {
  /** Patient data is never cached by the browser, so pictures are kept here between updates. */
  #pictures = new Map();
  #shown = "";
  /** @type {[string, () => Promise<void>][]} Traces to fetch, each with its recording. */
  #undrawn = [];
  #drawing = Promise.resolve();

  constructor(root) {
    this.root = root;
    root.classList.add("dg-examples");
  }

  update(component) {
    this.report = (what, about) => tell(component, "chosen", { what, ...about });
    this.data = component.data;
    const { examples, matches, advice, canPick } = this.data;
    if (this.#shown === (this.#shown = JSON.stringify(this.data))) return;
    const [like, unlike] = [true, false].map((isLike) =>
      button(isLike ? "Like this" : "Not like this", () => this.#pick(isLike)),
    );
    like.classList.add("dg-primary");
    [like.disabled, unlike.disabled] = [!canPick, !canPick || !examples.length];
    const whole = this.data.box && button("No box", () => this.report("whole"));
    const earlier = this.#pictures;
    this.#pictures = new Map();
    const picture = (moment) => this.#picture(moment, earlier);
    const list = (name, kind, cards) => make(`ul.${kind}`, { "aria-label": name }, ...cards);
    const parts = [
      make("div.dg-pick", {}, like, unlike, make("span", {}, advice), whole),
      examples.length > 0 &&
        list("Examples", "dg-chosen", examples.map((each, at) => this.#example(each, at, picture))),
      matches.length > 0 &&
        make("p", {}, make("b", {}, "Best matches. "), "Click one to watch it, and say whether it is right."),
      matches.length > 0 &&
        list("Matches", "dg-matches", matches.map((each) => this.#match(each, picture))),
    ];
    this.root.replaceChildren(...parts.filter(Boolean));
    // One at a time and by recording, so that a file is read once and the player need not wait.
    const traces = this.#undrawn.splice(0).sort(([a], [b]) => a.localeCompare(b));
    for (const [, fetch] of traces) this.#drawing = this.#drawing.then(fetch);
  }

  #pick(isLike) {
    const { player } = playhead;
    if (!player?.recording) return;
    player.set({ playing: false });
    const { recording, frame, selection } = player;
    this.report("add", { recording: recording.id, frame, span: selection, isLike });
  }

  /** @param {Moment} moment */
  #example(moment, at, picture) {
    const { title, isLike, recording, example } = moment;
    const kind = isLike ? "example" : "counter-example";
    const remove = button(`Remove ${kind} ${at + 1}`, () => this.report("remove", { example }), "×");
    return make(
      isLike ? "li.dg-like" : "li.dg-unlike",
      {},
      recording ? this.#watch(moment, picture) : make("span.dg-still", { title }, "left out"),
      make("i", { role: "img", "aria-label": kind }, isLike ? "✓" : "✗"),
      remove,
    );
  }

  /** @param {Moment} moment */
  #match(moment, picture) {
    const { title, recording, span, likeness, votesYes } = moment;
    const answer = (isLike) =>
      button(
        `${isLike ? "Right" : "Wrong"}: ${title}`,
        () => this.report("add", { recording, span, isLike }),
        isLike ? "✓" : "✗",
      );
    const meaning = `Likeness: 0 is ordinary, and 100 is an example. The rule ${votesYes ? "votes" : "does not vote"} yes here.`;
    const figure = make(votesYes ? "b" : "small", { title: meaning }, String(likeness));
    return make("li", {}, this.#watch(moment, picture), make("div", {}, figure, answer(true), answer(false)));
  }

  #watch(moment, picture) {
    const { title, recording, span } = moment;
    const watch = button(`Watch ${title}`, () => this.report("watch", { recording, span }), picture(moment));
    watch.classList.add("dg-still");
    return watch;
  }

  /** @param {Moment} moment */
  #picture(moment, earlier) {
    const { picture, recording, context, aspect } = moment;
    const key = `${recording} ${picture ?? context}`;
    const kept = !this.#pictures.has(key) && earlier.get(key);
    const drawn = kept || (picture ? make("img", { src: picture, alt: "", loading: "lazy" }) : this.#trace(moment));
    this.#pictures.set(key, drawn);
    if (!picture) return drawn;
    const [left, top, right, bottom] = (this.data.box ?? []).map((share) => 100 * share);
    const inset = `inset:${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
    const box = this.data.box && make("u", { style: inset });
    return make("span", { style: `--aspect:${aspect}` }, drawn, box);
  }

  /** Draws a few channels around a moment, each scaled to its own lane. */
  #trace({ recording, span, context: [start, stop] }) {
    const [x, width] = [span[0] - start, span[1] - span[0]].map((frames) => frames / (stop - start));
    const svg = shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, shape("rect", { x, width, height: 1 }));
    const draw = ({ lanes }) =>
      lanes.slice(0, MOST_CHANNELS).forEach(({ curves, range }, at, shown) => {
        const values = [...(curves?.[0].values ?? [])];
        const y = (value) => (at + 0.95 - (0.9 * (value - range[0])) / (range[1] - range[0])) / shown.length;
        const points = values.flatMap((value, i) => (Number.isNaN(value) ? [] : [i / values.length, y(value)]));
        svg.append(shape("polyline", { points: points.join(" ") }));
      });
    const channels = () => call(this.data.api, "timeline/channels", { recording, start, stop });
    this.#undrawn.push([recording, () => channels().then(draw, () => svg.remove())]);
    return svg;
  }
}

export default mounting(Examples);
