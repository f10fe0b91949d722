/** The grid's pages in order. The one after the open page is always on its way. */

import { Tile } from "./tile.js";

const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWX";
/** Leaves the browser connections for edits, and the server cores for the learner. */
const LOADED_AT_ONCE = 3;

/** @typedef {{tiles: Tile[], settles: boolean, too_long: number}} Page */

export class Pages {
  /** The keys of all tiles that have been asked for. */
  #passed = [];
  /** @type {Promise<Page>[]} */
  #waiting = [];
  /** @type {Promise<void>} Resolves once every tile so far has its video. */
  #loading = Promise.resolve();
  #tiles = new Set();
  #isClosed = false;

  /**
   * @param {(passed: string[]) => Promise<any>} fetch
   * @param {import("../review/questions.js").Question} question
   * @param {(tile: Tile) => void} loaded
   */
  constructor(fetch, question, loaded) {
    Object.assign(this, { fetch, question, loaded });
  }

  /** @returns {Promise<Page>} */
  async next() {
    const page = await (this.#waiting.shift() ?? this.#make());
    if (page.tiles.length && !this.#waiting.length) {
      this.#waiting.push(this.#make());
      this.#waiting[0].catch(() => (this.#waiting = []));
    }
    return page;
  }

  /** Makes a page the next again. */
  putBack(page) {
    this.#waiting.unshift(Promise.resolve(page));
  }

  /** Frees the videos of a page that will not be shown again. */
  drop({ tiles }) {
    for (const tile of tiles) {
      tile.close();
      this.#tiles.delete(tile);
    }
  }

  close() {
    this.#isClosed = true;
    this.drop({ tiles: [...this.#tiles] });
  }

  async #make() {
    const answer = await this.fetch(this.#passed);
    const listed = this.#isClosed ? [] : answer.tiles;
    const tiles = listed.map((data, i) => new Tile(data, LETTERS[i], this.question));
    this.#passed.push(...listed.map(({ key }) => key));
    tiles.forEach((tile) => this.#tiles.add(tile));
    const unloaded = [...tiles];
    const work = async () => {
      for (let tile; (tile = unloaded.shift()); this.loaded(tile)) await tile.load();
    };
    const workers = () => Promise.all(Array.from({ length: LOADED_AT_ONCE }, work));
    this.#loading = this.#loading.then(workers);
    return { ...answer, tiles };
  }
}
