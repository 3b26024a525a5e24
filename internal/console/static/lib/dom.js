// Builds and patches the DOM. A string only ever becomes a text node or an attribute's value.

const HANDLERS = ['onclick', 'onchange'];
// Set by what the user does, so a refresh leaves them alone.
const LOCAL_STATE = ['open', 'aria-busy'];

/** Makes an element from "tag.class.class", optional attributes and children. `on…` attributes are handlers. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  return fill(document.createElement(tag), classes, rest);
}

/** Like h, for SVG. */
export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, rest);
}

function fill(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element[name] = value;
    else if (name === 'checked') element.checked = value;
    else if (name.startsWith('aria-') && value != null) element.setAttribute(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? '' : value);
  }
  for (const child of nodes(rest)) element.append(child);
  return element;
}

function nodes(children) {
  return children.flat(Infinity)
    .filter((child) => child != null && child !== false && child !== '')
    .map((child) => (child instanceof Node ? child : new Text(child)));
}

/**
 * Makes parent's children look like the given ones, changing as little as it can, so that focus, selected text and
 * open details outlive a refresh. Children with a data-key are matched by it, and the others in order.
 */
export function patch(parent, ...children) {
  const present = Map.groupBy(parent.childNodes, identity);
  const wanted = nodes(children).map((child) => {
    const old = present.get(identity(child))?.shift();
    return old ? morph(old, child) : child;
  });
  for (const leftOver of [...present.values()].flat()) leftOver.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;

function morph(old, fresh) {
  if (old === fresh) return old;
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (LOCAL_STATE.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  if (old instanceof HTMLInputElement) old.checked = fresh.checked;
  patch(old, [...fresh.childNodes]);
  return old;
}

let lastID = 0;

/** Returns an id for tying a label or a description to a control. */
export const uniqueID = () => `id-${++lastID}`;
