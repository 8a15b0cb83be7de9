// Building elements. A string is always added as text, so names from a table can never become markup.

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function build(create, tag, parts) {
  const [name, ...classes] = tag.split(".");
  const element = create(name);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    // The Content-Security-Policy forbids a style attribute, but not setting properties.
    else if (key === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  return fill(element, parts);
}

/** html("a.quiet", {href}, ...children). The attributes are optional; null and false are left out. */
export const html = (tag, ...parts) => build((name) => document.createElement(name), tag, parts);

export const svg = (tag, ...parts) =>
  build((name) => document.createElementNS("http://www.w3.org/2000/svg", name), tag, parts);

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/**
 * Like `fill`, but what has not changed stays in place, and so does a selection in it. Old elements keep their old
 * listeners, so this is for content that only shows things.
 */
export function patch(element, ...children) {
  const before = [...element.childNodes];
  const after = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  for (const node of before.slice(after.length)) node.remove();
  for (const [at, node] of after.entries()) {
    const old = before[at];
    if (!old) element.append(node);
    else if (old.isEqualNode(node)) continue;
    else if (isSameFrame(old, node)) patch(old, [...node.childNodes]);
    else old.replaceWith(node);
  }
  return element;
}

/** A chart is still empty here: it draws itself once it is on the page. */
const isSameFrame = (old, node) => node.hasChildNodes() && old.cloneNode().isEqualNode(node.cloneNode());
