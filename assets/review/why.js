/** "Why this label?": how far each piece of evidence pushed the frame at the playhead. */

import { call, latest } from "../shared/calls.js";
import { clamp, make } from "../shared/dom.js";
import { colour, percent, spanAt } from "../timeline/lanes.js";

// In log odds. A label next door can push without limit, and would flatten every other bar.
const [LEAST_SCALE, MOST_SCALE] = [3, 8];
const PAUSE_WHILE_PLAYING_MS = 300;
const OVERRULED = "Your label holds here. The votes alone say:";

export class Why {
  #title = make("small");
  #body = make("div.dg-pushes");
  #head = make("header", {}, make("b", {}, "Why this label?"), this.#title);
  element = make("section.dg-panel", { "aria-label": "Why this label?" }, this.#head, this.#body);

  /** @param {import("../player/viewer.js").Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    viewer.player.addEventListener("frame", () => this.refresh());
  }

  refresh = latest(
    async () => {
      const { player } = this.viewer;
      const { recording, frame } = player;
      const answer = await call(recording.api, "review/why", { recording: recording.id, frame });
      if (recording === player.recording) this.#show(answer, frame);
      if (player.playing) await new Promise((resume) => setTimeout(resume, PAUSE_WHILE_PLAYING_MS));
    },
    (error) => this.#body.replaceChildren(make("small", {}, error.message)),
  );

  #show({ label, probability, clamped, pushes }, frame) {
    const { timeline } = this.viewer;
    const { classes, tokens } = timeline.axis;
    const strongest = Math.max(...pushes.map(({ push }) => Math.abs(push)));
    const scale = clamp(strongest, LEAST_SCALE, MOST_SCALE);
    const row = ({ title, push, lane, link }) => {
      const vote = spanAt(timeline.lane(lane), frame)?.label;
      const said = vote === undefined ? "–" : ({ 0: "no", [label]: "yes" }[vote] ?? classes[vote]);
      const width = 50 * Math.min(Math.abs(push) / scale, 1);
      const shape = `left:${push < 0 ? 50 - width : 50}%;width:${width}%`;
      const bar = make("i", { style: `${shape};background:${colour(push < 0 ? 0 : label)}` });
      return make(
        "div.dg-push",
        { title: `${title}: ${odds(push)}` },
        make(link ? "a.dg-clip" : "span.dg-clip", { href: link }, title),
        make("small.dg-clip", {}, lane && said),
        make("span.dg-bars", {}, bar),
      );
    };
    const verdict = make("p", {}, make("b", {}, percent(probability)), ` ${classes[label]}`);
    const sides = make(
      "span.dg-sides",
      {},
      make("small", {}, "← against"),
      make("small", {}, "for →"),
    );
    const overruled = clamped && make("p.dg-overruled", {}, OVERRULED);
    const legend = make("div.dg-push", {}, make("span"), make("small", {}, "vote"), sides);
    this.#title.textContent = `${tokens ? "token" : "frame"} ${frame}`;
    this.#body.replaceChildren(overruled || "", verdict, legend, ...pushes.map(row));
    if (pushes.some(({ lane }) => lane)) return;
    const write = make("a", { href: "/sources" }, "Write a source");
    this.#body.append(make("p", {}, "Nothing votes yet, so this is only a guess. ", write));
  }
}

/** @param {number} push In log odds. */
function odds(push) {
  const factor = Number(Math.exp(Math.abs(push)).toPrecision(2));
  if (factor === 1) return "leaves the odds as they are";
  const times = factor > 1e6 ? "over a million" : factor.toLocaleString();
  return `${push > 0 ? "multiplies" : "divides"} the odds by ${times}`;
}
