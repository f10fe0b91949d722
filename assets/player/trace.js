/** Shows a sensor's channels, one page of time at once, as on a chart recorder. */

import { call, latest } from "../shared/calls.js";
import { clamp, make } from "../shared/dom.js";
import { frameAt, lastUpTo } from "../timeline/lanes.js";
import { Timeline } from "../timeline/timeline.js";

const RULER_HEIGHT = 22;
const LOWEST_LANE = 22;
const [FEWEST_FRAMES, MOST_FRAMES] = [4, 20000];
const CHANNELS = { name: "timeline/channels", settings: {} };

export class TraceSurface {
  /** The frames of the page on show. */
  #page = [0, 0];
  #frames = 40;
  #lanes = [];
  #source = CHANNELS;
  #open = new AbortController();

  /** @param {import("./player.js").Player} player */
  constructor(player) {
    const { edges } = player.recording;
    this.player = player;
    const frameOf = (sample) => frameAt(edges, this.chart.axis.edges[sample]);
    this.chart = new Timeline({
      seek: (sample) => {
        const frame = frameOf(sample);
        player.inTurn(() => player.seek(frame));
      },
      select: (samples) => {
        const [first, last] = [samples[0], samples[1] - 1].map(frameOf);
        player.select([first, last + 1]);
      },
      zoom: (factor) => {
        this.#frames = clamp(this.#frames / factor, FEWEST_FRAMES, MOST_FRAMES);
        this.#turn();
      },
    });
    this.chart.element.ariaLabel = "Channels";
    this.chart.corner.append("Scroll for more or less time");
    this.notice = make("p.dg-notice", { hidden: true });
    this.element = make("div.dg-trace", {}, this.chart.element, this.notice);
    this.resizing = new ResizeObserver(() => this.chart.axis && this.#draw());
    this.resizing.observe(this.element);
    player.addEventListener("state", () => this.#mark(), this.#open);
  }

  seek(frame) {
    if (frame < this.#page[0] || frame >= this.#page[1]) return void this.#turn();
    const { edges } = this.player.recording;
    this.chart.setPlayhead(edges[frame], edges[frame + 1]);
    this.player.present(frame);
  }

  /** @param {{name: string, settings: object}} [source] Another call that gives the lanes. */
  showFrom(source = CHANNELS) {
    if (JSON.stringify(source) === JSON.stringify(this.#source)) return;
    this.#source = source;
    this.#turn();
  }

  close() {
    this.#open.abort();
    this.resizing.disconnect();
    this.chart.close();
  }

  #turn = latest(
    async () => {
      if (this.#open.signal.aborted) return;
      const { recording, frame } = this.player;
      const frames = Math.min(Math.round(this.#frames), recording.frames);
      const start = clamp(frame - Math.floor(frames / 4), 0, recording.frames - frames);
      const body = { recording: recording.id, start, stop: start + frames };
      const { lanes, edges } = await call(recording.api, this.#source.name, {
        ...body,
        ...this.#source.settings,
      });
      if (this.#open.signal.aborted) return;
      [this.#page, this.#lanes, this.notice.hidden] = [[start, body.stop], lanes, true];
      this.#draw({ edges, classes: [] });
      this.#mark();
      this.seek(this.player.frame);
    },
    (error) => Object.assign(this.notice, { hidden: false, textContent: error.message }),
  );

  #mark() {
    const [{ axis }, { selection, recording }] = [this.chart, this.player];
    const sampleAt = (edge) => Math.max(0, lastUpTo(axis.edges, recording.edges[edge] + 1e-9));
    const samples = axis && selection?.map(sampleAt);
    this.chart.setSelection(samples?.[0] < samples?.[1] ? samples : null);
  }

  #draw(axis) {
    const room = (this.element.clientHeight - RULER_HEIGHT) / this.#lanes.length;
    const height = Math.max(Math.floor(room), LOWEST_LANE);
    this.chart.show(
      this.#lanes.map((lane) => ({ ...lane, height })),
      axis,
    );
  }
}
