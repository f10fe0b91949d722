/** "Why this label?": how far each piece of evidence pushed the frame at the playhead. */

import { swatch } from "../player/viewer.js";
import { latest } from "../shared/calls.js";
import { clamp, make } from "../shared/dom.js";
import { colour, percent, spanAt, wordsFor } from "../timeline/lanes.js";

// In log odds. A label next door can push without limit, and would flatten every other bar.
const [LEAST_SCALE, MOST_SCALE] = [3, 8];
const PAUSE_WHILE_PLAYING_MS = 300;
const REST_MS = 250;
const OVERRULED = "Your label holds here. Left to itself, the model says:";
const STEPS_FOR_EPISODES = [
  "Press I where the finding starts, O where it ends, then its digit.",
  "Press R to call the rest background, and N for the next.",
];
const STEPS_FOR_WHOLE = ["Watch, and press the digit of your answer."];
const LAST_STEP = "After a few patients, Dugong labels the others for you.";

export class Why {
  #title = make("small.dg-clip");
  #body = make("div.dg-pushes");
  #head = make("header", {}, make("b", {}, "Why this label?"), this.#title);
  #alike = make("div.dg-alike", { role: "group", "aria-label": "Most alike", hidden: true });
  #resting = 0;
  #question = "";
  /** @type {((name: string, body: object) => Promise<any>) | null} Null when it is hidden. */
  #ask = null;
  element = make("section.dg-panel", { "aria-label": "Why this label?" });

  /**
   * @param {import("../player/viewer.js").Viewer} viewer
   * @param {(id: string, frame: number) => void} open
   */
  constructor(viewer, open) {
    Object.assign(this, { viewer, open });
    this.element.append(this.#head, this.#body, this.#alike);
    viewer.player.addEventListener("frame", () => this.refresh());
  }

  /** Turns to a question, by the function that makes its calls. With null, nothing is asked. */
  follow(ask, name) {
    [this.#ask, this.#question] = [ask, name];
    this.element.hidden = !ask;
    if (ask) return;
    this.#body.replaceChildren();
    this.#alike.hidden = true;
  }

  refresh = latest(
    async () => {
      const [{ player }, ask] = [this.viewer, this.#ask];
      const { recording, frame } = player;
      if (!ask) return;
      // Looking for moments that are alike costs more, so it waits until the playhead rests.
      clearTimeout(this.#resting);
      this.#alike.ariaBusy = true;
      const answer = await ask("review/why", { recording: recording.id, frame });
      if (recording === player.recording && ask === this.#ask) this.#show(answer, frame);
      if (player.playing) await new Promise((resume) => setTimeout(resume, PAUSE_WHILE_PLAYING_MS));
      this.#resting = setTimeout(this.#compare, REST_MS);
    },
    (error) => this.#body.replaceChildren(make("small", {}, error.message)),
  );

  #compare = latest(
    async () => {
      const [{ player, timeline }, ask] = [this.viewer, this.#ask];
      const { recording, frame } = player;
      if (!ask) return;
      const moments = await ask("review/alike", { recording: recording.id, frame });
      if (recording !== player.recording || frame !== player.frame || ask !== this.#ask) return;
      const cards = moments.map((moment) => this.#card(moment, timeline.axis.classes));
      const title = make("small", {}, "Your labelled moments that look most alike");
      this.#alike.replaceChildren(title, ...cards);
      Object.assign(this.#alike, { hidden: !cards.length, ariaBusy: false });
    },
    () => (this.#alike.hidden = true),
  );

  #card({ id, name, frame, label, where, link, picture }, classes) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.open(id, frame);
    };
    const title = `${name} at ${where}, which you labelled ${classes[label]}`;
    return make(
      "a",
      { href: link, title, "aria-label": title, onclick },
      picture ? make("img", { src: picture, alt: "" }) : make("small.dg-clip", {}, name),
      !picture && make("small.dg-clip", {}, where),
      make("span.dg-clip", {}, swatch(label), ` ${classes[label]}`),
    );
  }

  #show({ label, probability, clamped, informed, whole, pushes }, frame) {
    const { timeline } = this.viewer;
    const { classes, tokens } = timeline.axis;
    const strongest = Math.max(...pushes.map(({ push }) => Math.abs(push)));
    const scale = clamp(strongest, LEAST_SCALE, MOST_SCALE);
    const answers = classes.length === 2 ? ["no", "yes"] : classes;
    const row = ({ title, push, lane, link, help = "" }) => {
      const vote = spanAt(timeline.lane(lane), frame);
      const said = vote ? wordsFor(vote, answers) : "–";
      const width = 50 * Math.min(Math.abs(push) / scale, 1);
      const shape = `left:${push < 0 ? 50 - width : 50}%;width:${width}%`;
      const bar = make("i", { style: `${shape};background:${colour(push < 0 ? 0 : label)}` });
      return make(
        "div.dg-push",
        { title: `${title}: ${odds(push)}. ${help}`.trim() },
        make(link ? "a.dg-clip" : "span.dg-clip", { href: link ?? undefined }, title),
        make("small.dg-clip", { title: lane && said }, lane && said),
        make("span.dg-bars", {}, bar),
      );
    };
    const chance = make("b", {}, percent(probability));
    const name = Number.isNaN(Number(classes[label])) ? classes[label] : `grade ${classes[label]}`;
    const verdict = make("p.dg-clip", {}, chance, ` chance of ${name}`);
    const sides = make(
      "span.dg-sides",
      {},
      make("small", {}, "← against"),
      make("small", {}, "for →"),
    );
    const overruled = clamped && make("p.dg-overruled", {}, OVERRULED);
    const voted = make("small", {}, pushes.some(({ lane }) => lane) && "vote");
    const legend = make("div.dg-push.dg-why-head", {}, verdict, voted, sides);
    const place = `${tokens ? "token" : "frame"} ${frame}`;
    this.#title.textContent = this.#question ? `${this.#question}, ${place}` : place;
    if (informed) this.#body.replaceChildren(overruled || "", legend, ...pushes.map(row));
    else this.#body.replaceChildren(...firstSteps(whole));
  }
}

function firstSteps(whole) {
  const steps = [...(whole ? STEPS_FOR_WHOLE : STEPS_FOR_EPISODES), LAST_STEP];
  const write = make("a", { href: "/sources" }, "write a source");
  return [
    make("p", {}, make("strong", {}, "Nothing is known yet. Teach it by example:")),
    make("ol", {}, ...steps.map((step) => make("li", {}, step))),
    make("p", {}, "Or ", write, ", a rough rule that labels everything at once."),
  ];
}

/** @param {number} push In log odds. */
function odds(push) {
  const factor = Number(Math.exp(Math.abs(push)).toPrecision(2));
  if (factor === 1) return "leaves the odds as they are";
  const times = factor > 1e6 ? "over a million" : factor.toLocaleString();
  return `${push > 0 ? "multiplies" : "divides"} the odds by ${times}`;
}
