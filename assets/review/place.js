/** Where the user is: in the address, so that a link returns there, and across screens. */

/**
 * @typedef {object} Place
 * @property {string} [recording] Its id.
 * @property {number} [frame]
 * @property {string | null} [outdated] An address that has yet to catch up with these two.
 * @property {string} [queue]
 * @property {import("./sight.js").Sight} [sight] What the next recording will be opened with.
 * @property {{origin: string, id: string, span: number[] | null, settles: number | null}} [led] The
 *   entry that led here, and if that is a disagreement, the id of its question.
 * @property {string[]} [signals]
 */

const ADDRESS_MS = 250;

/** @returns {Place} */
export function recall(project) {
  return JSON.parse(sessionStorage.getItem(`dugong place ${project}`) ?? "{}");
}

/** @param {Place} changes */
export function remember(project, changes) {
  const place = { ...recall(project), ...changes };
  sessionStorage.setItem(`dugong place ${project}`, JSON.stringify(place));
}

/** Leaves nothing of where this reader was for the next one. */
export function forget(project) {
  sessionStorage.removeItem(`dugong place ${project}`);
  editAddress({ recording: null, frame: null });
}

/** @returns {string | null} The queue that a link asks for. It is asked for once. */
export function takeQueueFromAddress() {
  const queue = new URLSearchParams(location.search).get("queue");
  if (queue) editAddress({ queue: null });
  return queue;
}

/** @returns {{recording: string, frame: number} | null} */
export function readAddress() {
  const query = new URLSearchParams(location.search);
  if (!query.has("recording")) return null;
  return { recording: query.get("recording"), frame: Number(query.get("frame")) };
}

/**
 * Keeps the player's place. Browsers ration changes of address, so a reload finds the very latest
 * in storage.
 * @param {AbortSignal} signal Ends it.
 */
export function followPlayer(project, player, signal) {
  let timer = 0;
  const write = () => {
    timer = 0;
    if (signal.aborted || !location.pathname.endsWith("/review")) return;
    editAddress({ project, recording: player.recording.name, frame: player.frame });
    remember(project, { outdated: null });
  };
  const note = () => {
    const { recording, frame } = player;
    remember(project, { recording: recording.id, frame, outdated: location.search });
    timer ||= setTimeout(write, ADDRESS_MS);
  };
  player.addEventListener("frame", note, { signal });
}

/** @param {object} changes They go last, in this order. Null takes a name out. */
function editAddress(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    query.delete(name);
    if (value !== null) query.append(name, value);
  }
  history.replaceState(history.state, "", `?${query}`);
}
