/** The gallery's cards. Choosing one tells the Review screen to open it. */

import { breakable, button, make, mounting } from "../shared/dom.js";
import { colour, percent } from "../timeline/lanes.js";

const KINDS = { sensor: "Sensor trace", note: "Note" };

function card({ id, name, kind, picture, probability, facts }) {
  const onclick = () => dispatchEvent(new CustomEvent("dugong-open", { detail: id }));
  const hasResult = probability !== undefined;
  const bar = make("i", { style: `width:${probability * 100}%;background:${colour(1)}` });
  return make(
    "button.dg-card",
    { type: "button", title: name, onclick },
    picture
      ? make("img", { src: picture, alt: "", loading: "lazy" })
      : make("div", {}, KINDS[kind]),
    hasResult && make("span.dg-meter", {}, bar),
    make("b", {}, ...breakable(name)),
    make("small.dg-clip", {}, hasResult && `${percent(probability)} · `, facts),
  );
}

export default mounting(
  class {
    constructor(root) {
      this.root = root;
      root.classList.add("dg-gallery");
    }

    update({ data }) {
      const open = () => dispatchEvent(new CustomEvent("dugong-grid", { detail: data.found }));
      const inGrid = button(`Label these ${data.found.length.toLocaleString()} in a grid`, open);
      const row = make("div", { style: "grid-column:1/-1" }, inGrid);
      this.root.replaceChildren(row, ...data.cards.map(card));
    }
  },
);
