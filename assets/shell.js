/** What every screen needs of the page around it. It is loaded once a tab. */

const BUTTONS = "[data-testid=stButton], [data-testid=stFormSubmitButton]";

const projectIn = ({ search }) => new URLSearchParams(search).get("project");
let project = projectIn(location);

function withProject(address) {
  const url = new URL(address, location);
  if (project) url.searchParams.set("project", project);
  return url.href;
}

// Streamlit drops the query on a change of screen. Putting it back later would double Back's steps.
const push = history.pushState.bind(history);
history.pushState = (state, title, address) => {
  project = projectIn(new URL(address, location)) ?? project;
  push(state, title, withProject(address));
};

// Back may lead to the same screen of another project, and nothing of this one may stay on it.
addEventListener("popstate", () => {
  if ((projectIn(location) ?? project) !== project) location.reload();
});

// A link may be opened in another tab or copied, so it takes the project as soon as it is touched.
for (const type of ["pointerdown", "focusin", "click"]) {
  const complete = ({ target }) => {
    const link = target.closest?.("a[href]:not([download], [href^='#'])");
    if (link?.origin === location.origin) link.href = withProject(link.href);
  };
  addEventListener(type, complete, { capture: true });
}

// The second half of a double click would repeat the action, or press what has taken its place.
addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest(BUTTONS) && event.stopPropagation(),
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

// Plotly takes most of a second to load, which the first screen's reader does not notice.
setTimeout(() => import("./player/viewer.js"), 500);
