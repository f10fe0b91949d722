/** Shows a note's text, with each token in the colour of its label. */

import { call } from "../shared/calls.js";
import { drag, make } from "../shared/dom.js";
import { colour } from "../timeline/lanes.js";

const PAGE_TOKENS = 3000;

export class NoteSurface {
  /** @type {{gaps: string[], tokens: string[]} | null} The text before each token, and its own. */
  #note = null;
  #first = -1;
  #lane = null;
  #open = new AbortController();

  /** @param {import("./player.js").Player} player */
  constructor(player) {
    const { api, id } = player.recording;
    this.player = player;
    this.element = make("div.dg-note", { role: "document", "aria-label": "Note" });
    this.element.onpointerdown = (press) => this.#press(press);
    player.addEventListener("state", () => this.paint(), this.#open);
    call(api, "timeline/note", { recording: id }).then(
      (note) => {
        this.#note = note;
        if (!this.#open.signal.aborted) this.seek(player.frame);
      },
      (error) => this.element.append(error.message),
    );
  }

  seek(frame) {
    if (!this.#note) return;
    const [{ gaps, tokens }, { element }] = [this.#note, this];
    const first = frame - (frame % PAGE_TOKENS);
    if (first !== this.#first) {
      this.#first = first;
      const page = tokens.slice(first, first + PAGE_TOKENS);
      const parts = page.flatMap((text, i) => [
        gaps[first + i],
        make("span", { frame: first + i }, text),
      ]);
      element.replaceChildren(...parts, first + PAGE_TOKENS < tokens.length ? " …" : "");
      this.paint();
    }
    element.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const token = element.children[frame - first];
    token.ariaCurrent = "true";
    const below = token.offsetTop - element.scrollTop;
    if (below < 0 || below > element.clientHeight - token.offsetHeight) {
      element.scrollTop = token.offsetTop - element.clientHeight / 3;
    }
    this.player.present(frame);
  }

  /** @param {import("../timeline/lanes.js").Lane} [lane] Whose findings colour the tokens. */
  paint(lane = this.#lane) {
    this.#lane = lane;
    const labels = new Int8Array(this.player.recording.frames);
    const { start, stop, label } = lane?.spans ?? {};
    label?.forEach((value, i) => labels.fill(value, start[i], stop[i]));
    const [from, to] = this.player.selection ?? [0, 0];
    for (const token of this.element.children) {
      token.style.background = labels[token.frame] > 0 ? `${colour(labels[token.frame])}66` : "";
      token.classList.toggle("dg-chosen", token.frame >= from && token.frame < to);
    }
  }

  close() {
    this.#open.abort();
  }

  #press(press) {
    const first = press.target.frame;
    if (first === undefined) return;
    const { player } = this;
    let last = first;
    player.inTurn(() => player.seek(first));
    drag(press, ({ target: { frame } }) => {
      if (frame === undefined || frame === last) return;
      last = frame;
      player.select([Math.min(first, frame), Math.max(first, frame) + 1]);
      player.inTurn(() => player.seek(frame));
    });
  }
}
