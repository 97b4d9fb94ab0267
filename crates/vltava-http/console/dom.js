// Making and updating elements. A string only ever becomes a text node or an attribute's value, so data cannot be markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {...Child} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** An element of index.html. @template {Element} E @param {string} id @param {new () => E} type */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} with the id ${id}`);
  return element;
}

/**
 * Makes an element's content like `children` with few changes, so that the focus, the selection and the scrolling
 * outlast an update.
 *
 * @param {Element} parent @param {...Child} children
 */
export function update(parent, ...children) {
  const wanted = children.flatMap((child) => (typeof child === "string" && child ? new Text(child) : child || []));
  const old = [...parent.childNodes];
  old.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((next, index) => {
    const node = old[index];
    if (!node) parent.append(next);
    else if (node instanceof Text && next instanceof Text) {
      if (node.data !== next.data) node.data = next.data;
    } else if (node instanceof Element && next instanceof Element && node.tagName === next.tagName) {
      copyAttributes(next, node);
      update(node, ...next.childNodes);
    } else node.replaceWith(next);
  });
}

/** @param {Element} from @param {Element} to */
function copyAttributes(from, to) {
  // Whether a `details` is open is up to the reader.
  for (const name of to.getAttributeNames()) if (name !== "open" && !from.hasAttribute(name)) to.removeAttribute(name);
  for (const { name, value } of from.attributes) if (to.getAttribute(name) !== value) to.setAttribute(name, value);
}
