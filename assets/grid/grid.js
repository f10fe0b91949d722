/** The grid: a page of looping clips or episodes, in which only the exceptions need a key. */

import { loadStyles } from "../load.js";
import { button, clamp, icon, make, select } from "../shared/dom.js";
import { savedSign } from "../review/outbox.js";
import { recall, remember } from "../review/place.js";
import { UNREVIEWED, UNSURE } from "../timeline/lanes.js";
import { Pages } from "./pages.js";

await loadStyles("grid/grid.css");

const SIZES = [12, 18, 24];
/** Enter does nothing on a page that has been in view for less, so a second press labels nothing. */
const GLANCE_MS = 700;
const PLAYHEAD_MS = 200;
const CAPTION_PIXELS = 46;
const [TRACE_ASPECT, PAGES_TO_UNDO] = [2, 1];
const HELP = [
  [["A", "…", "X"], "change a tile"],
  [["0", "1", "…"], "set the outlined one; all with Shift"],
  [["?"], "unsure"],
  [["Backspace"], "no answer"],
  [["+"], "enlarge"],
  [["Space"], "pause"],
  [["Z"], "undo the last page"],
];

export class Grid {
  /** @type {import("./pages.js").Page | null} */
  #page = null;
  /** @type {{page: import("./pages.js").Page, step?: number | null}[]} */
  #accepted = [];
  #warnedOf = null;
  #at = 0;
  #columns = 1;
  #labelled = 0;
  #playing = true;
  #glancing = 0;
  /** A key that was pressed before this time does not accept the page. */
  #acceptsFrom = Infinity;
  #open = new AbortController();
  #tiles = make("div.dg-tiles", { role: "listbox", "aria-label": "Tiles" });
  #message = make("span.dg-message", { role: "status", "aria-label": "Grid" });
  #accept = button(
    "Accept this page",
    () => this.#act(() => this.accept()),
    "Accept",
    make("kbd", {}, "Enter"),
  );
  #undo = button("Undo the last page", () => this.#act(() => this.undo()), icon("undo"));

  /**
   * @param {import("../review/review.js").Review} screen
   * @param {string[] | null} recordings Those that the gallery found, in place of the queue.
   */
  constructor(screen, recordings) {
    const { queue, questions, showing, project, outbox } = screen;
    Object.assign(this, { screen, recordings, question: questions.current, sight: showing.sight });
    const hasEpisodes =
      this.sight === "model" && !this.question.whole && queue.name !== "disagreements";
    const { size = SIZES.at(-1), episodes = false } = recall(project).grid ?? {};
    this.choices = { size, episodes: episodes && hasEpisodes };
    const choose = (changes) =>
      this.#act(() => {
        remember(project, { grid: Object.assign(this.choices, changes) });
        return this.start();
      });
    const units = [
      [false, "Clips"],
      [true, "Proposed episodes"],
    ];
    const unit = select("What the tiles are", units, (value) =>
      choose({ episodes: value === "true" }),
    );
    const sizes = SIZES.map((each) => [each, `${each} a page`]);
    const count = select("Tiles a page", sizes, (value) => choose({ size: Number(value) }));
    Object.assign(unit, { value: this.choices.episodes, hidden: !hasEpisodes });
    count.value = size;
    const from = recordings ? "From the gallery" : queue.chooser.selectedOptions[0].text;
    const about = questions.all.length > 1 ? `${this.question.name} · ` : "";
    const leave = () => this.#act(() => this.leave());
    this.#accept.classList.add("dg-primary");
    const head = make(
      "div.dg-bar.dg-top",
      {},
      button("Leave the grid", leave, icon("back"), "Back", make("kbd", {}, "Esc")),
      make("h2.dg-clip", {}, about + from),
      this.sight !== "model" && make("span.dg-badge", {}, "Model hidden"),
      ...[unit, count, this.#message, make("span.dg-fill")],
      ...[savedSign(outbox, this.#open), this.#undo, this.#accept],
    );
    const help = HELP.flatMap(([keys, text]) => [
      ...keys.map((key) => (key === "…" ? key : make("kbd", {}, key))),
      make("small", {}, text),
      make("span.dg-gap"),
    ]);
    const foot = make("div.dg-bar", {}, ...help, make("small", {}, "A click changes a tile too."));
    this.element = make("section.dg-grid", { "aria-label": "Grid" }, head, this.#tiles, foot);

    const playheads = setInterval(
      () => this.#page?.tiles.forEach((tile) => tile.drawPlayhead()),
      PLAYHEAD_MS,
    );
    const resizing = new ResizeObserver(() => this.#arrange());
    resizing.observe(this.#tiles);
    this.#open.signal.onabort = () => (clearInterval(playheads), resizing.disconnect());
  }

  /** Begins again with the first tiles that are still to be answered. */
  async start() {
    const { screen, recordings, question, sight } = this;
    const asked = { ...this.choices, queue: screen.queue.name, recordings, sight };
    const fetch = (passed) => screen.call("review.grid/page", { ...asked, passed }, question.api);
    this.pages?.close();
    this.#accepted = [];
    this.#show(null);
    await screen.outbox.flush();
    this.pages = new Pages(fetch, question, (tile) => this.#loaded(tile));
    this.#show(await this.pages.next());
  }

  /** Returns to Review. Changes that were never accepted hold the first attempt back. */
  leave() {
    const isChanged = this.#page?.tiles.some(({ label, data }) => label !== data.label);
    if (!isChanged || this.#warnedOf === this.#page) return this.screen.closeGrid();
    this.#warnedOf = this.#page;
    return this.say("This page is not saved. Enter saves it, and a second Esc drops it.");
  }

  close() {
    this.#open.abort();
    this.pages?.close();
    this.element.remove();
  }

  say(message) {
    this.#message.textContent = this.#message.title = message;
  }

  /** @returns {(() => any) | null | undefined} As `commandFor` in review/keys.js does. */
  commandFor({ key, code, shiftKey, ctrlKey, metaKey, altKey, repeat, timeStamp }) {
    const letter = key.toUpperCase();
    if (ctrlKey || metaKey || altKey)
      return letter === "Z" && !altKey ? () => this.undo() : undefined;
    const digit = /^(?:Digit|Numpad)(\d)$/.exec(code)?.[1];
    const moves = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -this.#columns,
      ArrowDown: this.#columns,
    };
    if (key in moves) return () => this.#select(this.#at + moves[key]);
    const command = {
      ENTER: () => this.accept(timeStamp),
      ESCAPE: () => (this.#isEnlarged ? this.#enlarge(false) : this.leave()),
      "+": () => this.#enlarge(!this.#isEnlarged),
      Z: () => this.undo(),
      " ": () => this.#play(!this.#playing),
      "?": () => this.#set(UNSURE),
      BACKSPACE: () => this.#set(UNREVIEWED),
    }[letter];
    const change = /^[A-X]$/.test(letter) && (() => this.#change(letter.charCodeAt(0) - 65));
    const chosen = command ?? (digit ? () => this.#set(Number(digit), shiftKey) : change);
    return chosen ? (repeat ? null : chosen) : undefined;
  }

  /** Saves the page as one step of undo, and shows the next. `time` is that of the key. */
  async accept(time = performance.now()) {
    const [page, { screen, sight, question }] = [this.#page, this];
    if (!page?.tiles.length) return;
    if (time < this.#acceptsFrom) {
      return this.say("Nothing was saved: the page has only just appeared, or is still loading.");
    }
    const answered = page.tiles.filter(({ isShown, label }) => isShown && label !== UNREVIEWED);
    const answers = answered.map(({ data: { id, span, origin, episode, own }, label }) => ({
      ...{ id, span, origin, episode, own, label },
    }));
    const body = { answers, settles: page.settles, sight, reader: screen.reader };
    const done = { page, count: answers.length };
    if (answers.length) done.receipt = screen.outbox.send("review.grid/accept", body, question.api);
    this.#labelled += done.count;
    this.#accepted.push(done);
    this.#accepted
      .splice(0, this.#accepted.length - PAGES_TO_UNDO)
      .forEach((old) => this.pages.drop(old.page));
    this.#show(null);
    this.#show(await this.pages.next());
  }

  /** Takes the last page's labels back, and shows it again with its answers. */
  async undo() {
    const [done, { screen, question }] = [this.#accepted.at(-1), this];
    if (!done) return this.say("Earlier pages can be undone in Review, with Z.");
    await screen.outbox.flush();
    if (done.receipt) {
      const body = { step: done.step ?? null, reader: screen.reader };
      done.undoing = screen.outbox.send("review.grid/take_back", body, question.api);
      await screen.outbox.flush();
    }
    if (this.#accepted.includes(done)) this.#return(done);
  }

  /** Hears from the outbox. */
  answered({ body: { receipt }, answer }) {
    const done = this.#accepted.find((each) => [each.receipt, each.undoing].includes(receipt));
    if (!done) return;
    if (!(answer instanceof Error)) done.step ??= answer.step;
    else if (receipt === done.undoing) this.#accepted = [];
    else
      this.screen.inTurn(
        () => (this.#return(done), this.say(`Nothing was saved. ${answer.message}`)),
      );
  }

  #act(command) {
    return this.screen.act(command);
  }

  #return(done) {
    this.#accepted = this.#accepted.filter((each) => each !== done);
    this.#labelled -= done.count;
    if (this.#page) this.pages.putBack(this.#page);
    this.#show(done.page);
  }

  #show(page) {
    this.#page?.tiles.forEach((tile) => tile.play(false));
    const tiles = (this.#page = page)?.tiles ?? [];
    tiles.forEach(({ element }, i) => {
      element.onclick = ({ detail }) => detail > 1 || this.#act(() => this.#change(i));
    });
    const empty = make("p", {}, page ? this.#lastWords(page) : "Looking…");
    this.#tiles.replaceChildren(...(tiles.length ? tiles.map(({ element }) => element) : [empty]));
    clearTimeout(this.#glancing);
    [this.#glancing, this.#acceptsFrom, this.#accept.disabled] = [0, Infinity, true];
    this.#undo.disabled = !this.#accepted.length;
    this.say(this.#labelled ? `${this.#labelled.toLocaleString()} labelled` : "");
    this.#select(0);
    this.#enlarge(false);
    this.#arrange();
    this.#play(true);
    this.#loaded();
  }

  #lastWords({ too_long: tooLong }) {
    const left = tooLong ? ` Review has ${tooLong} more, too long for a tile.` : "";
    const what = this.choices.episodes
      ? "The model proposes no more episodes"
      : "Nothing is left to answer";
    return `${what} here.${left}`;
  }

  #loaded(tile) {
    const tiles = this.#page?.tiles ?? [];
    if (tiles.includes(tile)) tile.play(this.#playing);
    const isReady = tiles.length > 0 && tiles.every(({ isLoaded }) => isLoaded);
    if (isReady && !this.#glancing) {
      this.#glancing = setTimeout(() => {
        [this.#acceptsFrom, this.#accept.disabled] = [performance.now(), false];
      }, GLANCE_MS);
    }
    this.#tiles.ariaBusy = !this.#page || (tiles.length > 0 && !isReady);
  }

  /** Chooses the number of columns that gives the largest pictures. */
  #arrange() {
    const tiles = this.#page?.tiles ?? [];
    const [count, aspect] = [
      Math.max(tiles.length, SIZES[0]),
      tiles[0]?.data.aspect ?? TRACE_ASPECT,
    ];
    const { clientWidth: width, clientHeight: height } = this.#tiles;
    const rows = (columns) => Math.ceil(count / columns);
    const side = (columns) =>
      Math.min(width / columns, aspect * (height / rows(columns) - CAPTION_PIXELS));
    const options = Array.from({ length: count }, (_, i) => i + 1);
    this.#columns = options.reduce((best, each) => (side(each) > side(best) ? each : best));
    const [across, down] = [this.#columns, rows(this.#columns)].map(
      (n) => `repeat(${n}, minmax(0, 1fr))`,
    );
    this.#tiles.style.gridTemplate = `${down} / ${across}`;
  }

  #select(at) {
    const tiles = this.#page?.tiles ?? [];
    this.#at = clamp(at, 0, tiles.length - 1);
    tiles.forEach(({ element }, i) => (element.ariaSelected = i === this.#at));
  }

  get #isEnlarged() {
    return this.#tiles.classList.contains("dg-enlarged");
  }

  #enlarge(enlarged) {
    this.#tiles.classList.toggle("dg-enlarged", enlarged);
  }

  #change(at) {
    const tile = this.#page?.tiles[at];
    if (!tile) return;
    this.#select(at);
    tile.cycle();
  }

  #set(label, all = false) {
    if (label >= this.question.classes.length) return;
    this.#page?.tiles.forEach((tile, i) => (all || i === this.#at) && tile.set(label));
  }

  #play(playing) {
    this.#playing = playing;
    this.#page?.tiles.forEach((tile) => tile.play(playing));
  }
}
