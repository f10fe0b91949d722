/** The row of controls under the picture. */

import { button, icon, make, popup, select } from "../shared/dom.js";
import { clock } from "../timeline/lanes.js";

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4, 8, 16];

/**
 * @param {import("./player.js").Player} player
 * @param {import("../timeline/timeline.js").Timeline} timeline
 * @param {HTMLElement} extras A place for a screen's own controls.
 * @returns {HTMLElement}
 */
export function transport(player, timeline, extras) {
  const control = (name, command, picture) =>
    button(name, () => player.inTurn(command), icon(picture));
  const play = control("Play", () => player.set({ playing: !player.playing }), "play");
  play.classList.add("dg-primary", "dg-play");
  const loop = control("Loop", () => player.set({ loop: !player.loop }), "loop");
  const mute = control("Mute", () => player.toggleSound(), "sound");
  mute.hidden = true;
  const speeds = SPEEDS.map((each) => [each, `${each}×`]);
  const speed = select("Speed", speeds, (value) => player.set({ speed: Number(value) }));
  const frame = make("input.dg-frame", { type: "number", min: 0, "aria-label": "Frame" });
  let isTyping = false;
  frame.oninput = () => (isTyping = true);
  frame.onblur = () => (isTyping = false);
  frame.onchange = () => {
    isTyping = false;
    const typed = frame.valueAsNumber;
    player.inTurn(() => player.step(typed - player.frame || 0));
  };
  frame.onkeydown = ({ key }) => (key === "Enter" || key === "Escape") && frame.blur();
  const [unit, last] = [make("small"), make("small")];
  const time = make("span.dg-time", { role: "timer", "aria-label": "Time" });
  const picture = pictureControls(player);

  player.addEventListener("shown", () => {
    const { edges, kind } = player.recording;
    const isInUse = isTyping || (player.playing && document.activeElement === frame);
    if (!isInUse) frame.value = player.shown;
    const [now, end] = [edges[player.shown], edges.at(-1)].map((each) => clock(each));
    time.textContent = kind === "note" ? "" : `${now} / ${end}`;
  });
  player.addEventListener("state", () => {
    const { frames, kind } = player.recording;
    play.title = play.ariaLabel = player.playing ? "Pause" : "Play";
    play.replaceChildren(icon(player.playing ? "pause" : "play"));
    loop.ariaPressed = player.loop;
    mute.hidden = !player.surface.hasSound;
    mute.ariaPressed = player.muted;
    mute.replaceChildren(icon(player.muted ? "muted" : "sound"));
    speed.value = player.speed;
    if (player.shown === null) [frame.value, time.textContent, isTyping] = ["", "", false];
    frame.max = frames - 1;
    frame.style.width = `${String(frames).length + 3}ch`;
    unit.textContent = kind === "note" ? "Token" : "Frame";
    last.textContent = `/ ${frames - 1}`;
    picture.hidden = kind !== "video";
  });

  const gap = () => make("span.dg-gap");
  return make(
    "div.dg-bar",
    { role: "toolbar", "aria-label": "Playback" },
    control("Previous frame", () => player.step(-1), "back"),
    play,
    control("Next frame", () => player.step(1), "forward"),
    ...[loop, speed, mute, picture, gap(), unit, frame, last, gap(), time],
    ...[make("span.dg-fill"), extras, gap()],
    control("Zoom out", () => timeline.zoom(1 / 2), "minus"),
    control("Zoom in", () => timeline.zoom(2), "plus"),
    control("Show the whole recording", () => timeline.zoom(0), "fit"),
  );
}

/** Brightness and contrast, which change the display and nothing else. */
function pictureControls(player) {
  const sliders = ["Brightness", "Contrast"].map((name) =>
    make("input", { type: "range", min: 0.25, max: 3, step: 0.05, value: 1, "aria-label": name }),
  );
  const apply = () => {
    const [light, contrast] = sliders.map((slider) => slider.valueAsNumber);
    const changed = light !== 1 || contrast !== 1;
    const filter = changed ? `brightness(${light}) contrast(${contrast})` : "none";
    player.element.style.setProperty("--picture", filter);
    anchor.firstChild.ariaPressed = changed;
  };
  const reset = button("Reset", () => {
    sliders.forEach((slider) => (slider.value = 1));
    apply();
  });
  const rows = sliders.map((slider) => make("label", {}, slider.ariaLabel, slider));
  const panel = make("div.dg-pop", { oninput: apply }, ...rows, reset);
  panel.onpointerup = ({ target }) => target.blur();
  const anchor = popup("Adjust the picture", panel, icon("sun"));
  return anchor;
}
