/** What every screen needs of the page around it. It is loaded once a tab. */

const BUTTONS = "[data-testid=stButton], [data-testid=stFormSubmitButton]";
const CONTROLS = "a, button, label, summary, [role=option], [role=tab]";

/** Returns the parts of an address that say which project and question it is for. */
const scopeIn = ({ search }) =>
  Object.fromEntries(
    [...new URLSearchParams(search)].filter(([name]) => name === "project" || name === "question"),
  );
let scope = scopeIn(location);

function follow(address) {
  const named = scopeIn(new URL(address ?? "", location));
  const isOtherProject = named.project && named.project !== scope.project;
  scope = isOtherProject ? named : { ...scope, ...named };
}

function withScope(address) {
  const url = new URL(address, location);
  for (const [name, value] of Object.entries(scope)) url.searchParams.set(name, value);
  return url.href;
}

// Streamlit drops the query on a change of screen. Putting it back later would double Back's steps.
const push = history.pushState.bind(history);
history.pushState = (state, title, address) => {
  follow(address);
  push(state, title, withScope(address));
};

// Back may lead to the same screen of another project or question, and nothing of this one may stay.
addEventListener("popstate", () => {
  const named = Object.entries(scopeIn(location));
  if (named.some(([name, value]) => value !== (scope[name] ?? value))) location.reload();
});

// Another question gets a new page, so that nothing typed or held for this one can reach it.
addEventListener("change", ({ target }) => {
  if (!target.matches?.(".dugong-question select")) return;
  const url = new URL(withScope(location.href));
  url.searchParams.set("question", target.value);
  url.searchParams.delete("file");
  location.assign(url);
});

// A link may be opened in another tab or copied, so it takes the scope as soon as it is touched.
for (const type of ["pointerdown", "focusin", "click"]) {
  const complete = ({ target }) => {
    const link = target.closest?.("a[href]:not([download], [href^='#'])");
    if (link?.origin === location.origin) link.href = withScope(link.href);
  };
  addEventListener(type, complete, { capture: true });
}

// The second half of a double click would repeat the action, or press what has taken its place.
// If the first half met no control, as when a button slides under it, the second is the only press.
let hasPressed = false;
addEventListener(
  "click",
  (event) => {
    if (event.detail <= 1) hasPressed = false;
    if (hasPressed && event.target.closest(BUTTONS)) event.stopPropagation();
    hasPressed ||= Boolean(event.target.closest(CONTROLS));
  },
  { capture: true },
);

// Streamlit's dialog about a lost server would take the keys. The page has its own notice.
const app = document.querySelector("[data-testid=stApp]");
const dialogs = new MutationObserver(() => {
  const dialog = document.querySelector("[role=dialog]");
  if (dialog?.textContent.includes("Connection error")) {
    dialog.querySelector("[aria-label=Close]")?.click();
  }
});
new MutationObserver(() => {
  if (app.dataset.testConnectionState === "CONNECTED") dialogs.disconnect();
  else dialogs.observe(document.body, { childList: true, subtree: true });
}).observe(app, { attributeFilter: ["data-test-connection-state"] });

// The player's many modules load while the first screen is being read.
setTimeout(() => import("./player/viewer.js"), 500);
