/** The Sources screen's player and timeline. For a rule, a region can be drawn on the picture. */

import { loadStyles } from "../load.js";
import { Viewer } from "../player/viewer.js";
import { tell } from "../sources/tell.js";
import { parse } from "../shared/calls.js";
import { mounting } from "../shared/dom.js";
import { frameAt } from "../timeline/lanes.js";
import { Overlay } from "./overlay.js";
import { playhead } from "./playhead.js";
import { RegionLayer } from "./region.js";

await loadStyles("builder/builder.css");

const REST_MS = 500;

class Stage {
  viewer = new Viewer();
  overlay = new Overlay(this.viewer.player);
  region = new RegionLayer((drawn) => tell(this.component, "region", drawn), this.overlay.element);
  #zoomed = new MutationObserver(([{ target }]) => this.#zoomLike(target));

  constructor(root) {
    const { player } = this.viewer;
    this.root = this.viewer.fill(root);
    root.classList.add("dg-trial");
    playhead.player = player;
    playhead.seek = (seconds) => player.seek(frameAt(player.recording.edges, seconds));
    player.addEventListener("frame", () => {
      playhead.seconds = player.recording.edges[player.frame];
      playhead.dispatchEvent(new Event("moved"));
      clearTimeout(this.resting);
      this.resting = setTimeout(() => this.#tellRest(), REST_MS);
    });
  }

  /** `jump` is a frame to go to, and a number that tells one request for it from the next. */
  update(component) {
    const { scene, jump, region, trace, below } = component.data;
    this.root.style.setProperty("--below", `${below}px`);
    this.component = component;
    this.viewer.show(parse(scene), jump.request === this.request ? undefined : jump.frame);
    this.request = jump.request;
    this.viewer.player.surface.showFrom?.(trace ?? undefined);
    const { video, still } = this.viewer.player.surface;
    this.overlay.show(video ? region : null);
    if (!region || !video) return [this.region.element, this.overlay.toggle].forEach((each) => each.remove());
    if (still.nextSibling !== this.region.element) {
      still.after(this.region.element, this.overlay.toggle);
      this.#zoomed.disconnect();
      this.#zoomed.observe(video, { attributeFilter: ["style"] });
      this.#zoomLike(video);
    }
    this.region.show(region);
  }

  close() {
    clearTimeout(this.resting);
    this.overlay.show(null);
    this.#zoomed.disconnect();
    this.viewer.close();
  }

  /** In a long video, a draft is tried first where the player rests. `tried` is where it was. */
  #tellRest() {
    const { isLong, tried } = this.component.data;
    const { frame } = this.viewer.player;
    const isTried = tried && tried[0] <= frame && frame < tried[1];
    if (isLong && !isTried) tell(this.component, "rested", frame);
  }

  #zoomLike(video) {
    this.region.element.style.transform = video.style.transform;
  }
}

export default mounting(Stage);
