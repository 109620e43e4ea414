// Elements are built from nodes and strings, never from markup, so an item's text stays text.

/** html("a.pill", {href}, ...children). Attributes and children that are false or missing are left out. */
export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

function builder(namespace) {
  return (selector, attributes = {}, ...children) => {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) if (isGiven(value)) set(element, name, value);
    if (classes.length) element.classList.add(...classes);
    element.append(...children.flat(Infinity).filter(isGiven));
    return element;
  };
}

const isGiven = (value) => value !== false && value !== null && value !== undefined;

function set(element, name, value) {
  if (name === "style")
    element.style.cssText = value; // The content policy refuses it as an attribute.
  else element.setAttribute(name, value);
}

/** Make `parent` hold the likes of `children`. Nodes that can stay do, and so do focus, scroll and a click under way. */
export function show(parent, ...children) {
  morph(parent, html("div", {}, children));
}

function morph(parent, model) {
  const present = [...parent.childNodes];
  const wanted = [...model.childNodes];
  for (const extra of present.slice(wanted.length)) extra.remove();
  wanted.forEach((node, place) => {
    const old = present[place];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || old.namespaceURI !== node.namespaceURI) old.replaceWith(node);
    else if (node instanceof Text) old.data === node.data || (old.data = node.data);
    else {
      for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) set(old, name, value);
      morph(old, node);
    }
  });
}
