/** The pieces of the pictures, or of the sound, that the browser holds. One is fetched at a time. */

import { beforeRetry, Refusal } from "../shared/calls.js";
import { frameAt } from "../timeline/lanes.js";

/** A fetch gets this long to finish, so that a drag along the timeline starts few of them. */
const GRACE_MS = 120;
/** A browser removes up to the next key frame, so a piece's end must not be rounded up. */
const BEFORE_EDGE_SECONDS = 5e-6;
const ALWAYS_FETCHED = 3;

/** Fetches an address. Throws a `Refusal` where asking again would not help. */
export async function fetched(address, signal) {
  const response = await fetch(address, { signal }).catch(() => null);
  if (response?.ok) return response;
  if (response?.status === 404) throw new Refusal(await response.text());
  if (response) throw new Refusal("Open it again to retry.");
  throw new Error("Dugong does not answer. Check that it is still running.");
}

export class Track {
  /** @type {Map<number, number>} The bytes of each piece that is held. */
  #held = new Map();
  /** @type {Map<number, Error>} */
  #failed = new Map();
  /** @type {number[]} The most urgent first. */
  #wanted = [];
  /** @type {?{piece: number, began: number, request: AbortController}} */
  #fetching = null;
  #isWorking = false;

  /**
   * @param {object} facts
   * @param {SourceBuffer} facts.buffer
   * @param {string} facts.address Piece i is at `address/i`.
   * @param {number[]} facts.edges When each piece starts, and the last one ends.
   * @param {number} facts.mostBytes
   * @param {AbortSignal} facts.closed
   * @param {() => void} changed
   */
  constructor({ buffer, address, edges, mostBytes, closed }, changed) {
    Object.assign(this, { buffer, address, edges, mostBytes, closed, changed });
    closed.addEventListener("abort", () => this.#fetching?.request.abort());
  }

  get fault() {
    return this.#wanted
      .slice(0, 2)
      .map((piece) => this.#failed.get(piece))
      .find(Boolean)?.message;
  }

  get holdsEnd() {
    return this.#held.has(this.edges.length - 2);
  }

  holds(time) {
    return this.#held.has(frameAt(this.edges, time));
  }

  /** @param {[number, number][]} spans Times to fetch from and to, the most urgent first. */
  want(spans) {
    if (this.closed.aborted) return;
    const pieces = spans.flatMap((span) => {
      const [from, to] = span.map((time) => frameAt(this.edges, time));
      const count = Math.abs(to - from) + 1;
      return Array.from({ length: count }, (_, i) => from + Math.sign(to - from) * i);
    });
    this.#wanted = [...new Set(pieces)];
    this.#forgetWhatWasDropped();
    this.#giveWay();
    if (!this.#isWorking) this.#work();
  }

  tryAgain() {
    this.#failed.clear();
  }

  /** The first piece that is wanted and missing, unless those before it fill the memory. */
  get #due() {
    let bytes = 0;
    for (const [place, piece] of this.#wanted.entries()) {
      if (place >= ALWAYS_FETCHED && bytes > this.mostBytes / 2) break;
      if (this.#failed.get(piece) instanceof Refusal) break;
      if (!this.#held.has(piece)) return piece;
      bytes += this.#held.get(piece);
    }
    return undefined;
  }

  /** Ends a fetch that keeps a more urgent one waiting. Python then stops making its piece. */
  #giveWay() {
    const fetching = this.#fetching;
    if (!fetching || fetching.piece === this.#due) return;
    const early = fetching.began + GRACE_MS - performance.now();
    if (early > 0) setTimeout(() => this.#giveWay(), early);
    else fetching.request.abort();
  }

  async #work() {
    this.#isWorking = true;
    while (!this.closed.aborted && this.#due !== undefined) {
      const [piece, request] = [this.#due, new AbortController()];
      try {
        await this.#load(piece, request);
      } catch (error) {
        if (request.signal.aborted || this.closed.aborted) continue;
        this.#failed.set(piece, error);
        this.changed();
        await beforeRetry();
      }
    }
    this.#isWorking = false;
  }

  async #load(piece, request) {
    this.#fetching = { piece, request, began: performance.now() };
    const bytes = await fetched(`${this.address}/${piece}`, request.signal)
      .then((response) => response.arrayBuffer())
      .finally(() => (this.#fetching = null));
    await this.#makeRoom(bytes.byteLength);
    await this.#update(() => this.buffer.appendBuffer(bytes));
    this.#held.set(piece, bytes.byteLength);
    this.#failed.delete(piece);
    if (!this.closed.aborted) this.changed();
  }

  /** Removes the pieces that lie farthest from the playhead, and the wanted ones only after them. */
  async #makeRoom(bytes) {
    let excess = [...this.#held.values()].reduce((sum, each) => sum + each, bytes - this.mostBytes);
    const rank = (piece) => {
      const place = this.#wanted.indexOf(piece);
      return place >= 0 ? place : this.edges.length + Math.abs(piece - this.#wanted[0]);
    };
    for (const piece of [...this.#held.keys()].sort((a, b) => rank(b) - rank(a))) {
      if (excess <= 0 || rank(piece) < ALWAYS_FETCHED) return;
      excess -= this.#held.get(piece) ?? 0;
      this.#held.delete(piece);
      const before = (edge) => Math.max(this.edges[edge] - BEFORE_EDGE_SECONDS, 0);
      await this.#update(() => this.buffer.remove(before(piece), before(piece + 1)));
    }
  }

  /** A browser that is short of memory removes pieces unasked. */
  #forgetWhatWasDropped() {
    const { edges, buffer } = this;
    const { buffered } = buffer;
    const ranges = Array.from(buffered, (_, i) => [buffered.start(i), buffered.end(i)]);
    for (const piece of this.#wanted) {
      const slack = Math.max((edges[piece + 1] - edges[piece]) / 10, 0.001);
      const [from, to] = [edges[piece] + slack, edges[piece + 1] - slack];
      if (!ranges.some(([start, end]) => start <= from && to <= end)) this.#held.delete(piece);
    }
  }

  #update(begin) {
    return new Promise((done, failed) => {
      this.buffer.onupdateend = done;
      this.buffer.onerror = () => failed(new Refusal("Open it again to retry."));
      begin();
    });
  }
}
