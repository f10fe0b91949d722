/** Makes a double click on a button made with `pressing` one click, whatever lies under it by then. */

let acted = false;

document.addEventListener(
  "click",
  (click) => {
    if (click.detail <= 1) acted = Boolean(click.target.closest('[class*="st-key-action-"]'));
    else if (acted) {
      click.stopImmediatePropagation();
      click.preventDefault();
    }
  },
  { capture: true },
);
