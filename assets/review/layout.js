/** Puts the Review screen's parts on the page, with the buttons that belong to none of them. */

import { button, icon, make, popup } from "../shared/dom.js";
import { keyHelp } from "./keys.js";
import { TEST_PATIENT } from "./lesson.js";
import { recall, remember } from "./place.js";

export class Layout {
  #title = make("h2.dg-clip");
  #test = make("span.dg-badge", { title: TEST_PATIENT, hidden: true }, "Test patient");
  #message = make("span.dg-message", { role: "alert" });
  #notice = make("p.dg-warning", { hidden: true });
  #signals = make("div.dg-pop.dg-signals");
  #takeBack;

  /**
   * @param {HTMLElement} root
   * @param {import("./review.js").Review} screen
   * @param {(HTMLElement | false)[]} signs For the right of the top bar.
   */
  constructor(root, screen, signs) {
    const { viewer, labelling, sightControls } = screen;
    const control = (name, command, ...content) =>
      button(name, () => screen.act(command), ...content);
    const jumps = (what) => [
      control(`Previous ${what}`, () => screen.jump(what, -1), icon("back")),
      make("small", {}, what),
      control(`Next ${what}`, () => screen.jump(what, 1), icon("forward")),
      make("span.dg-gap"),
    ];
    this.screen = screen;
    this.#takeBack = button("Undo this", ({ detail }) => detail > 1 || screen.act(screen.undo));
    this.say("");
    viewer.extras.append(
      ...jumps("episode"),
      ...jumps("conflict"),
      popup("Signals", this.#signals),
      screen.heat.button,
    );
    const head = make(
      "div.dg-bar.dg-top",
      {},
      control("Previous recording", () => screen.advance(-1), icon("back")),
      control("Next recording", () => screen.advance(1), "Next", make("kbd", {}, "N")),
      control("Gallery", screen.openGallery, "Gallery"),
      control("Label a page at once", () => screen.openGrid(), icon("grid"), "Grid"),
      ...[this.#title, this.#test, this.#message, this.#takeBack, make("span.dg-fill")],
      ...[screen.lesson.element, ...signs, sightControls.toggle],
      ...[labelling.undo, labelling.redo, keyHelp()],
    );
    const panels = [screen.why.element, sightControls.panel];
    const middle = make("div.dg-middle", {}, screen.queue.element, viewer.player.element);
    middle.append(...panels, screen.questions.prompt);
    root.classList.add("dg-screen", "dg-review");
    root.append(head, this.#notice, middle, viewer.transport, viewer.timeline.element);
    root.append(make("div.dg-bar.dg-answering", {}, screen.questions.element, labelling.element));
  }

  say(message, { undo = false } = {}) {
    this.#message.textContent = this.#message.title = message;
    this.#takeBack.hidden = !undo;
  }

  /** @param {boolean} isTest Whether the recording is a test patient's. */
  showSide(isTest) {
    this.#test.hidden = !isTest;
  }

  /** Follows a recording that has just been opened. */
  show({ recording, sight, signals = [], notice = "" }) {
    const { project, viewer, lesson } = this.screen;
    this.#title.textContent = this.#title.title = recording.name;
    Object.assign(this.#notice, { textContent: notice, title: notice, hidden: !notice });
    viewer.extras.hidden = lesson.element.hidden = sight !== "model";
    const toggle = ({ target }) => {
      const boxes = [...this.#signals.querySelectorAll("input:checked")];
      remember(project, { signals: boxes.map((box) => box.value) });
      target.blur();
      this.screen.showing.reload();
    };
    const shown = recall(project).signals ?? [];
    const box = (value) =>
      make("input", { type: "checkbox", value, checked: shown.includes(value), onchange: toggle });
    const rows = signals.map((name) => make("label", {}, box(name), name));
    this.#signals.replaceChildren(...(rows.length ? rows : ["No source file defines a signal."]));
  }
}
