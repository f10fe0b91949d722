/** Holds the keystrokes that the server has not confirmed, across a reload or its restart. */

const MOST_KNOWN = 8;

export class Unsent {
  /** @param {string} file */
  constructor(file) {
    this.file = file;
  }

  /**
   * @param {string} text What the editor shows.
   * @param {...string} known Texts that it grew from, one of which the server will have.
   */
  keep(text, ...known) {
    const all = [...new Set([...(this.#read()?.known ?? []), ...known])];
    const kept = { text, known: [all[0], ...all.slice(1).slice(-MOST_KNOWN)] };
    sessionStorage.setItem(this.#key, JSON.stringify(kept));
  }

  /**
   * @param {string} text What the server has.
   * @returns {string | undefined} What was typed after that.
   */
  after(text) {
    const kept = this.#read();
    return kept?.known.includes(text) ? kept.text : undefined;
  }

  clear() {
    sessionStorage.removeItem(this.#key);
  }

  get #key() {
    return `dugong unsent ${this.file}`;
  }

  #read() {
    return JSON.parse(sessionStorage.getItem(this.#key));
  }
}
