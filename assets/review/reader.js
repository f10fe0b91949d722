/** "Who is reading?" Each browser keeps its reader in a cookie: see dugong_core/web/reader.py. */

import { loadStyles } from "../load.js";
import { call } from "../shared/calls.js";
import { button, make, mounting } from "../shared/dom.js";
import { forget, recall } from "./place.js";

await loadStyles("review/review.css");

const YEAR_SECONDS = 365 * 24 * 3600;

/** The page is loaded afresh, so that nothing of the last reader's stays on it. */
function become(cookie, id) {
  const age = id === null ? 0 : YEAR_SECONDS;
  document.cookie = `${cookie}=${id}; Path=/; Max-Age=${age}; SameSite=Lax`;
  location.reload();
}

/**
 * Names the reader, and lets another take over.
 * @param {{project: string, cookie: string, reader: number, readers: [number, string][]}} data
 * @param {() => Promise<void>} leave Resolves once the screen has done all that it was asked.
 */
export function readerButton({ project, cookie, reader, readers }, leave) {
  const name = new Map(readers).get(reader);
  const change = async () => {
    await leave();
    forget(project);
    become(cookie, null);
  };
  const text = [make("small", {}, "Reader"), make("b.dg-clip", {}, name)];
  const made = button(`Reading as ${name}. Change the reader`, change, ...text);
  made.classList.add("dg-reader");
  return made;
}

export default mounting(
  class {
    constructor(root, { data: { api, project, cookie, readers } }) {
      // This tab has been used by a reader, who may not be the one that is about to be named.
      if (recall(project).recording) forget(project);
      const [[, first]] = readers;
      const earlier =
        first === "First reader" && `If you labelled here before, you are “${first}”.`;
      const name = make("input", { type: "text", "aria-label": "Your name", required: true });
      const trouble = make("p.dg-message", { role: "alert" });
      const onsubmit = (event) => {
        event.preventDefault();
        call(api, "reader/add", { name: name.value }).then(
          ({ id }) => become(cookie, id),
          (error) => (trouble.textContent = error.message),
        );
      };
      const known = readers.map(([id, own]) => button(own, () => become(cookie, id)));
      name.placeholder = "Someone else";
      root.classList.add("dg-who");
      root.append(
        make("h2", {}, "Who is reading?"),
        make("p", {}, "Each reader’s labels are kept apart. This browser will remember you."),
        make("div.dg-bar", {}, ...known),
        make("small", { hidden: !earlier }, earlier),
        make("form.dg-bar", { onsubmit }, name, make("button", {}, "Start reading")),
        trouble,
        make("a", { href: "/readers" }, "Names, assignments and agreement"),
      );
    }
  },
);
