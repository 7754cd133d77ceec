// Makes elements. Text only ever becomes text nodes, and the page's policy forbids any other way.

/** Control characters, and those that reorder the text around them. */
const ACTIVE = /[\0-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** The text with a visible mark for each active character. Its length stays the same. */
export function inert(text) {
  return text.replace(ACTIVE, "\ufffd");
}

export const byId = (id) => document.getElementById(id);

/** `element("button.primary", {onclick}, "Run")`. Children may be nested lists, or absent. */
export function element(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  return fill(made, children);
}

/** Replaces an element's children. */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) parent.append(typeof child === "string" ? inert(child) : child);
  }
  return parent;
}

export const count = (number) => number.toLocaleString("en");

/** `1 report`, `2 reports`. */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** The first items, and a button that brings the next ones. */
export function firstOf(items, step, make) {
  const from = (start, size) => {
    const rest = items.length - start - size;
    const more = rest > 0 && element("button.more", {}, `${count(rest)} more`);
    if (more) more.onclick = () => more.replaceWith(...from(start + size, Math.max(size, 100)));
    return [...items.slice(start, start + size).map(make), more].filter(Boolean);
  };
  return from(0, step);
}
