/** Loads what components share, once a tab. */

/** @type {Map<string, Promise<void>>} */
const loading = new Map();

/**
 * @param {string} url
 * @param {"script" | "link"} tag
 * @param {object} attributes
 * @returns {Promise<void>}
 */
function once(url, tag, attributes) {
  if (!loading.has(url)) {
    const loaded = new Promise((onload, onerror) => {
      const element = Object.assign(document.createElement(tag), attributes, { onload, onerror });
      document.head.append(element);
    });
    loading.set(url, loaded);
  }
  return loading.get(url);
}

/**
 * Plotly, from the installed Python package.
 * @returns {Promise<any>}
 */
export async function loadPlotly() {
  const src = "/dugong/plotly.min.js";
  await once(src, "script", { src });
  return window.Plotly;
}

/**
 * @param {string} path A style sheet below assets/, such as "player/player.css".
 * @returns {Promise<void>}
 */
export function loadStyles(path) {
  const href = `/dugong/assets/${path}`;
  return once(href, "link", { rel: "stylesheet", href });
}
