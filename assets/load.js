/** Loads the style sheets that components share, once a tab. */

/** @type {Map<string, Promise<void>>} */
const loading = new Map();

/**
 * @param {string} path A style sheet below assets/, such as "player/player.css".
 * @returns {Promise<void>}
 */
export function loadStyles(path) {
  if (!loading.has(path)) {
    const loaded = new Promise((onload, onerror) => {
      const attributes = { rel: "stylesheet", href: `/dugong/assets/${path}`, onload, onerror };
      document.head.append(Object.assign(document.createElement("link"), attributes));
    });
    loading.set(path, loaded);
  }
  return loading.get(path);
}
