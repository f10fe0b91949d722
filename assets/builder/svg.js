/**
 * @param {string} tag With any classes, as in "rect.band.yes".
 * @param {Record<string, string | number>} [attributes]
 * @param {...(Node | string)} children
 * @returns {SVGElement}
 */
export function shape(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  element.classList.add(...classes);
  element.append(...children);
  return place(element, attributes);
}

/**
 * @param {Element} element
 * @param {Record<string, string | number>} attributes
 */
export function place(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
