/** Joins the player to the signal's curve, which are separate components. */

/** Emits "moved" when `seconds` changes. The player sets all that it holds. */
export const playhead = Object.assign(new EventTarget(), {
  seconds: 0,
  /** @type {((seconds: number) => void) | null} */
  seek: null,
  /** @type {import("../player/player.js").Player | null} */
  player: null,
});
