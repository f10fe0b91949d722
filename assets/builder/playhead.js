/** Joins the player to the signal's curve, which are separate components. */

/** Emits "moved" when `seconds` changes. The player sets both, and `seek`. */
export const playhead = Object.assign(new EventTarget(), {
  seconds: 0,
  /** @type {((seconds: number) => void) | null} */
  seek: null,
});
