// Builds elements. A string is always text here, so nothing that a user wrote is ever read as HTML.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((each) => each != null && each !== false);

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces an element's content if it differs. The focus stays with the control of the same `data-id`. */
export function fill(element, ...children) {
  const next = element.cloneNode();
  next.append(...present(children));
  if (next.isEqualNode(element)) return;
  const focused = element.contains(document.activeElement) && document.activeElement;
  element.replaceChildren(...next.childNodes);
  if (focused) refocus(focused);
}

/** Goes back to a control, or to the one that has taken its place. */
export function refocus(control) {
  const id = control.dataset.id;
  const heir = control.isConnected ? control : id && document.querySelector(`[data-id="${CSS.escape(id)}"]`);
  (heir || document.querySelector("main")).focus({ preventScroll: true });
}
