/**
 * Edits on their way to the project. They go one at a time and in order, and stay in the browser's
 * storage until Python has answered, so neither a reload nor a lost connection drops one. Python
 * knows each by its receipt, and never does one twice.
 */

import { beforeRetry, call, Refusal } from "../shared/calls.js";
import { make } from "../shared/dom.js";

const outboxes = new Map();

/** @typedef {{key: string, api: string, name: string, body: any}} Edit */

/** Emits "change" when `pending` or `trouble` does, "saved" with an answer, and "refused". */
export class Outbox extends EventTarget {
  /** Why the last attempt failed. */
  trouble = "";
  /** How many keys and clicks still wait their turn. They may become edits. */
  waiting = 0;
  #sending = null;
  #last = 0;

  constructor(api, project) {
    super();
    Object.assign(this, { api, prefix: `dugong edit ${project} ` });
    addEventListener("beforeunload", (event) => {
      if (this.trouble || this.waiting) event.preventDefault();
    });
    this.flush();
  }

  /** @returns {Edit[]} Those of other tabs too, in the order in which they were made. */
  get pending() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    return keys.sort().map((key) => ({ key, ...JSON.parse(localStorage.getItem(key)) }));
  }

  /**
   * @param {string} name The call.
   * @param {object} details
   * @param {string} [api] Names the question. The edit keeps it, whatever is on show by its turn.
   * @returns {string} Its receipt.
   */
  send(name, details, api = this.api) {
    const body = { ...details, receipt: crypto.randomUUID() };
    this.#last = Math.max(Date.now(), this.#last + 1);
    localStorage.setItem(
      `${this.prefix}${this.#last} ${body.receipt}`,
      JSON.stringify({ api, name, body }),
    );
    this.#emit("change");
    this.flush();
    return body.receipt;
  }

  /** @param {1 | -1} change In the number of commands that are waiting. */
  expect(change) {
    this.waiting += change;
    this.#emit("change");
  }

  /** Resolves once Python has answered every edit. */
  async flush() {
    while (this.#sending || this.pending.length) {
      await (this.#sending ??= this.#sendAll().finally(() => (this.#sending = null)));
    }
  }

  async #sendAll() {
    for (let edit; (edit = this.pending[0]);) {
      const { api = this.api, name, body } = edit;
      const answer = await call(api, name, body).catch((error) => error);
      const refused = answer instanceof Refusal;
      this.trouble = answer instanceof Error && !refused ? answer.message : "";
      if (!this.trouble) {
        localStorage.removeItem(edit.key);
        this.#emit(refused ? "refused" : "saved", { ...edit, answer });
      }
      this.#emit("change");
      if (this.trouble) await beforeRetry();
    }
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

/**
 * The tab's one outbox for a project. It goes on sending after the screen has changed.
 * @param {{api: string, project: string}} screen
 * @returns {Outbox}
 */
export function outboxOf({ api, project }) {
  if (!outboxes.has(project)) outboxes.set(project, new Outbox(api, project));
  return Object.assign(outboxes.get(project), { api });
}

/**
 * Says whether everything has been saved.
 * @param {Outbox} outbox
 * @param {{signal: AbortSignal}} until
 */
export function savedSign(outbox, until) {
  const sign = make("span.dg-saved", { role: "status", "aria-label": "Saving" });
  const show = () => {
    const [length, { trouble }] = [outbox.pending.length + outbox.waiting, outbox];
    const busy = trouble ? `${length} not saved yet, retrying` : "Saving…";
    sign.textContent = length ? busy : "✓ Saved";
    sign.title = trouble && `${trouble} Your changes are kept in this browser meanwhile.`;
    sign.classList.toggle("dg-trouble", Boolean(trouble));
  };
  outbox.addEventListener("change", show, until);
  addEventListener("storage", show, until);
  show();
  return sign;
}
