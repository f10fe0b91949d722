/** Building elements. Strings always become text, never markup. */

/**
 * @param {string} tag With any classes, as in "div.row.wide".
 * @param {object} [properties] Names with a hyphen, and "role" and "style", are attributes.
 * @param {...(Node | string | null | false)} children
 * @returns {any}
 */
export function make(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (/-|^role$|^style$/.test(key)) element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...children.filter(Boolean));
  return element;
}

/** A file's name, which may then wrap after its separators and not within a word. */
export function breakable(name) {
  return name.split(/(?<=[_/])/).flatMap((part) => [part, make("wbr")]);
}

const ICONS = {
  play: "M7 4.5v15l12-7.5z",
  pause: "M8 5v14M16 5v14",
  back: "M15 6l-6 6 6 6",
  forward: "M9 6l6 6-6 6",
  loop: "M17 3l3 3-3 3M4 11V9a3 3 0 013-3h13M7 21l-3-3 3-3M20 13v2a3 3 0 01-3 3H4",
  undo: "M9 14L4 9l5-5M4 9h10a5.5 5.5 0 010 11h-3",
  redo: "M15 14l5-5-5-5M20 9H10a5.5 5.5 0 000 11h3",
  plus: "M12 6v12M6 12h12",
  minus: "M6 12h12",
  fit: "M3 6v12M21 6v12M7 12h10M10 9l-3 3 3 3M14 9l3 3-3 3",
  sun: "M12 8a4 4 0 100 8 4 4 0 000-8M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1 1M18 18l1 1M5 19l1-1M18 6l1-1",
  sound: "M4 9v6h4l5 4V5L8 9zM16.5 9a4 4 0 010 6M19 6a8 8 0 010 12",
  muted: "M4 9v6h4l5 4V5L8 9zM17 9.5l5 5M22 9.5l-5 5",
  grid: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
};

/** @param {keyof ICONS} name */
export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/**
 * @param {string} name What it does, for its tooltip and for screen readers.
 * @param {() => void} onclick
 * @param {...(Node | string)} content By default, its name.
 */
export function button(name, onclick, ...content) {
  const shown = content.length ? content : [name];
  // Without the focus, a clicked button leaves the space bar to the player.
  const onmousedown = (event) => {
    event.preventDefault();
    document.activeElement?.closest("input")?.blur();
  };
  const properties = { type: "button", title: name, "aria-label": name, onclick, onmousedown };
  return make("button", properties, ...shown);
}

/** Selects a list while it is dropped down. Within `:is`, a browser may not know `:open`. */
export const OPEN_LIST = ":is(select:open)";

/**
 * @param {string} name
 * @param {[any, string][]} options Values and their text.
 * @param {(value: string) => void} choose
 * @returns {HTMLSelectElement}
 */
export function select(name, options, choose) {
  const element = make("select", { title: name, "aria-label": name });
  element.append(...options.map(([value, text]) => new Option(text, value)));
  element.onchange = () => choose(element.value);
  // A closed list keeps the focus, and an arrow or a letter would make a choice unseen.
  element.onkeydown = (event) => {
    const { key, ctrlKey, metaKey, altKey } = event;
    if (element.matches(OPEN_LIST) || ctrlKey || metaKey || altKey) return;
    if (/^(.|Arrow.*|Page.*|Home|End)$/.test(key)) event.preventDefault();
    if (key === "ArrowDown" || key === "ArrowUp") element.showPicker?.();
  };
  return element;
}

/**
 * A button that shows `panel` above itself, until a press lands elsewhere.
 * @param {string} name
 * @param {HTMLElement} panel
 * @param {...(Node | string)} content
 */
export function popup(name, panel, ...content) {
  const away = ({ target }) => !anchor.contains(target) && show(false);
  const show = (open) => {
    panel.hidden = !open;
    window[open ? "addEventListener" : "removeEventListener"]("pointerdown", away);
  };
  const anchor = make(
    "span.dg-anchor",
    {},
    button(name, () => show(panel.hidden), ...content),
    panel,
  );
  show(false);
  return anchor;
}

/**
 * Follows the pointer from a press until its release.
 * @param {PointerEvent} press
 * @param {(event: PointerEvent) => void} move
 * @param {() => void} [release]
 */
export function drag(press, move, release = () => {}) {
  const over = new AbortController();
  const end = () => {
    over.abort();
    release();
  };
  press.preventDefault();
  document.activeElement?.blur();
  addEventListener("pointermove", move, over);
  addEventListener("pointerup", end, over);
  addEventListener("pointercancel", end, over);
}

/**
 * A component's entry point, which keeps one `Screen` for as long as it stays on the page.
 * @param {new (root: HTMLElement, component: any) => {update?: Function, close?: Function}} Screen
 */
export function mounting(Screen) {
  const screens = new WeakMap();
  return (component) => {
    const parent = component.parentElement;
    if (!screens.has(parent)) {
      screens.set(parent, new Screen(parent.appendChild(make("div.dg")), component));
    }
    screens.get(parent).update?.(component);
    // Streamlit also cleans up after a call that a rerun overtook, while the element stays.
    return () => parent.isConnected || screens.get(parent).close?.();
  };
}

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
