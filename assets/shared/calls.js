/** Calls to Python: see dugong_core/web/api.py. */

const ARRAYS = { int8: Int8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };
const RETRY_MS = 700;

/** Python has answered no, so the same call would fail again. */
export class Refusal extends Error {}

/**
 * Turns the arrays that Python packed into typed arrays.
 * @param {string} text JSON.
 */
export function parse(text) {
  return JSON.parse(text, (_, value) => {
    if (typeof value?.base64 !== "string") return value;
    const letters = atob(value.base64);
    const bytes = new Uint8Array(letters.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
    return new ARRAYS[value.dtype](bytes.buffer);
  });
}

/**
 * @param {string} api
 * @param {string} name Such as "review/open".
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(api, name, body = {}) {
  const request = { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`${api}/${name}`, request).catch(() => null);
  if (response?.ok) return parse(await response.text());
  if (response?.status === 422) throw new Refusal((await response.json()).error);
  if (response?.status === 503) throw new Error((await response.json()).error);
  throw new Error("Dugong does not answer. Check that it is still running.");
}

/** Waits before a call that got no answer is made again. */
export const beforeRetry = () => new Promise((resume) => setTimeout(resume, RETRY_MS));

/**
 * Runs `work` for one request at a time. Of those that come meanwhile, only the last is run.
 * @template {any[]} A
 * @param {(...values: A) => Promise<void>} work
 * @param {(error: Error) => void} failed
 * @returns {(...values: A) => Promise<void>}
 */
export function latest(work, failed) {
  let waiting = null;
  let running = null;
  const run = async () => {
    while (waiting) {
      const values = waiting;
      waiting = null;
      await work(...values).catch(failed);
    }
    running = null;
  };
  return (...values) => {
    waiting = values;
    return (running ??= run());
  };
}
