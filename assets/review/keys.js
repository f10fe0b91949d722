/** The Review screen's keys, and the card that lists them. */

import { button, make } from "../shared/dom.js";
import { UNREVIEWED, UNSURE } from "../timeline/lanes.js";

const HELP = [
  ["Space", "Play or pause"],
  ["← →", "One frame; ten with Shift"],
  ["Home End", "First or last frame"],
  ["L", "Loop the recording, or the marked frames"],
  ["M", "Sound off or on"],
  ["E C", "Next episode or conflict; the one before with Shift"],
  ["+ − F", "Zoom the timeline in, out, or to fit"],
  ["I O", "Mark the first and the last frame"],
  ["Esc", "Drop the marks"],
  ["0 1 …", "Label the marked frames with that class"],
  ["Hold", "A digit while it plays: label the frames that pass"],
  ["U X", "Label them unsure, or erase their labels"],
  ["Shift", "With a class, U or X: the whole recording"],
  ["A", "Accept the episode at the playhead"],
  ["R", "The unreviewed frames, marked or else in view, are background"],
  ["Z Y", "Undo, redo"],
  ["N P", "Next or previous in the queue"],
  ["Q", "Next question; the one before with Shift"],
  ["H", "Show where the end model looks"],
  ["G", "Gallery"],
  ["V", "Grid: label a page of this queue at once"],
];
const MOUSE =
  "On the timeline: drag to seek, Shift-drag to mark, double-click a span to mark it, scroll to " +
  "zoom, Shift-scroll to pan. In your own lane, drag an edge to move it. Scroll on the picture to " +
  "zoom into it.";

/**
 * @param {KeyboardEvent} event
 * @param {import("./review.js").Review} screen
 * @returns {(() => any) | null | undefined} Null for a key of ours that does nothing now.
 */
export function commandFor(event, screen) {
  const { labelling, viewer } = screen;
  const { code, shiftKey, ctrlKey, metaKey, altKey } = event;
  const key = event.key.toLowerCase();
  const history = { z: shiftKey ? screen.redo : screen.undo, y: screen.redo };
  if (ctrlKey || metaKey || altKey) return altKey ? undefined : history[key];
  // A key that is held down repeats, and would go on to label other frames or other recordings.
  const once = (command) => (event.repeat ? null : command);
  const label = (value) =>
    once(() => (shiftKey ? labelling.labelWhole(value) : labelling.label(value, event)));
  // By position, since Shift turns a digit into something else on each keyboard.
  const digit = /^(?:Digit|Numpad)(\d)$/.exec(code);
  const isDigit = digit && (code.startsWith("Digit") || key === digit[1]);
  // Where a digit's key also carries a zoom sign, it must not write a label.
  if (isDigit && !["+", "-", "="].includes(key)) return label(Number(digit[1]));
  const direction = shiftKey ? -1 : 1;
  const own = {
    ...history,
    i: () => labelling.markIn(),
    o: () => labelling.markOut(),
    escape: () => labelling.unmark(),
    u: label(UNSURE),
    x: label(UNREVIEWED),
    a: once(screen.accept),
    r: once(() => labelling.labelRest()),
    q: () => screen.turnTo(screen.questions.after(direction)),
    e: () => screen.jump("episode", direction),
    c: () => screen.jump("conflict", direction),
    n: () => screen.advance(1),
    p: () => screen.advance(-1),
    h: once(screen.toggleHeat),
    g: screen.openGallery,
    v: once(() => screen.openGrid()),
  };
  return key in own ? own[key] : viewer.command(event);
}

/** A button that opens the list of keys. */
export function keyHelp() {
  const rows = HELP.flatMap(([keys, text]) => [
    make("dt", {}, ...keys.split(" ").map((key) => make("kbd", {}, key))),
    make("dd", {}, text),
  ]);
  const card = make(
    "div.dg-keys",
    { popover: "auto" },
    make("dl", {}, ...rows),
    make("small", {}, MOUSE),
  );
  const open = button("Keys", null);
  open.popoverTargetElement = card;
  return make("span", {}, open, card);
}
