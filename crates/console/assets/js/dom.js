// Building elements. A string always becomes a text node: nothing in the console parses markup,
// and the content security policy forbids it.

const PROPERTIES = new Set(["value", "disabled", "hidden", "selected"]);

function fill(element, classes, rest) {
  const hasAttributes = rest[0]?.constructor === Object;
  const { class: more, ...attributes } = hasAttributes ? rest.shift() : {};
  const names = [...classes, more].filter(Boolean).join(" ");
  if (names) element.setAttribute("class", names);
  element.append(...present(rest));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (PROPERTIES.has(name)) element[name] = value;
    else element.setAttribute(name, value);
  }
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

/** `h("a.button", { href }, "text", child)`; the attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

/** Replaces the children, keeping the keyboard's focus and the scrolling where they were. */
export function redraw(parent, ...children) {
  const pathTo = (node) =>
    node === parent
      ? []
      : [...pathTo(node.parentNode), [...node.parentNode.children].indexOf(node)];
  const find = (path) => path.reduce((node, index) => node?.children[index], parent);
  const active = document.activeElement;
  const focus = parent.contains(active) && pathTo(active);
  const scrolled = [...parent.querySelectorAll(".scroll, .tree, .picks, pre")]
    .filter((node) => node.scrollTop || node.scrollLeft)
    .map((node) => [pathTo(node), node.scrollLeft, node.scrollTop]);
  parent.replaceChildren(...present(children));
  for (const [path, left, top] of scrolled) find(path)?.scrollTo(left, top);
  if (focus) (active.isConnected ? active : find(focus))?.focus({ preventScroll: true });
  return parent;
}

let press = Promise.resolve();

addEventListener("pointerdown", () => {
  press = new Promise((resolve) => {
    addEventListener("pointerup", () => setTimeout(resolve), { once: true });
    // A list's pop-up keeps the release to itself.
    setTimeout(resolve, 700);
  });
});

/** A button that is drawn anew between press and release gets no click, so answers wait for this. */
export const clickEnded = () => press;
