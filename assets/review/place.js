/** Where the user is: in the address, so that a link returns there, and across screens. */

/**
 * @typedef {object} Place
 * @property {string} [recording] Its id.
 * @property {number} [frame]
 * @property {string | null} [outdated] An address that has yet to catch up with these two.
 * @property {string} [queue]
 * @property {{queue: string, id: string, span: number[] | null}} [led] The entry that led here.
 * @property {string[]} [signals]
 */

/** @returns {Place} */
export function recall(project) {
  return JSON.parse(sessionStorage.getItem(`dugong place ${project}`) ?? "{}");
}

/** @param {Place} changes */
export function remember(project, changes) {
  const place = { ...recall(project), ...changes };
  sessionStorage.setItem(`dugong place ${project}`, JSON.stringify(place));
}

/** @returns {{recording: string, frame: number} | null} */
export function readAddress() {
  const query = new URLSearchParams(location.search);
  if (!query.has("recording")) return null;
  return { recording: query.get("recording"), frame: Number(query.get("frame")) };
}

export function writeAddress(project, recording, frame) {
  if (!location.pathname.endsWith("/review")) return;
  const query = new URLSearchParams({ project, recording, frame });
  history.replaceState(history.state, "", `?${query}`);
}
