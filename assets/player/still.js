/** The paused picture: at once as the video has it, and then with all the original's detail. */

import { make } from "../shared/dom.js";

const REST_MS = 250;

export class Still {
  element = make("canvas", { hidden: true });
  #sharpening = new AbortController();

  /**
   * @param {HTMLVideoElement} video
   * @param {string} address The playback copy's.
   */
  constructor(video, address) {
    Object.assign(this, { video, address });
  }

  /** After two quick seeks Chromium can leave the first on screen, though it reports the second. */
  show(isPaused) {
    const { element, video } = this;
    this.stopSharpening();
    element.hidden = !isPaused;
    if (isPaused) this.#draw(video, video.videoWidth, video.videoHeight);
  }

  /** Puts the original's picture in the copy's place, once the user has rested on `frame`. */
  async sharpen(frame) {
    this.stopSharpening();
    const { signal } = (this.#sharpening = new AbortController());
    await new Promise((rested) => setTimeout(rested, REST_MS));
    try {
      const response = await fetch(`${this.address}/still/${frame}`, { signal });
      const picture = await createImageBitmap(await response.blob());
      if (!signal.aborted) this.#draw(picture, picture.width, picture.height);
      picture.close();
    } catch {
      // The user has moved on, or the original is out of reach. The copy's picture stays.
    }
  }

  stopSharpening() {
    this.#sharpening.abort();
  }

  #draw(picture, width, height) {
    Object.assign(this.element, { width, height });
    this.element.getContext("2d").drawImage(picture, 0, 0);
  }
}
