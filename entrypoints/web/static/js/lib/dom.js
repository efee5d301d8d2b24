// Builds elements. Strings always become text nodes, so nothing here can turn data into markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked", "selected"]);

/** h("a.button.primary", {href, onclick}, ...children). The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  return furnish(element, rest);
}

export function svg(tag, ...rest) {
  return furnish(document.createElementNS(SVG, tag), rest);
}

function furnish(element, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.append(...present(rest));
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (PROPERTIES.has(name)) element[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

export function icon(name) {
  return svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#i-${name}` }));
}

const drawn = new WeakMap();

/**
 * Makes the children match entries of [key, data, draw]. An entry whose data is unchanged keeps its
 * element, and with it focus, selection, open folds and loaded frames.
 */
export function patch(container, entries) {
  const before = drawn.get(container) ?? new Map();
  const after = new Map();
  const hadFocus = container.contains(document.activeElement);
  let refocus;
  for (const [key, data, draw] of entries.filter(Boolean)) {
    const signature = JSON.stringify(data);
    const old = before.get(key);
    after.set(key, old && old.signature === signature ? old : { signature, element: draw() });
    const focused = old ? focusable(old.element).indexOf(document.activeElement) : -1;
    if (focused >= 0) refocus = focusable(after.get(key).element)[focused];
  }
  const wanted = new Set([...after.values()].map((entry) => entry.element));
  for (const child of [...container.children]) if (!wanted.has(child)) child.remove();
  let next = container.firstElementChild;
  for (const element of wanted) {
    if (element === next) next = next.nextElementSibling;
    else container.insertBefore(element, next);
  }
  // Never onto a redrawn button: it may now do something else.
  if (refocus?.matches("a, input")) refocus.focus({ preventScroll: true });
  // The keyboard stays in the pane whose button has gone, and does not start again at the top of the page.
  if (hadFocus && document.activeElement === document.body) container.closest("[tabindex]")?.focus({ preventScroll: true });
  drawn.set(container, after);
}

function focusable(element) {
  return element.contains(document.activeElement) ? [element, ...element.querySelectorAll("a, input")] : [];
}

/** Whether a click on a link is one that the page should handle itself. */
export function plainClick(event) {
  return event.button === 0 && !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
}
