// A mail's HTML in a frame where nothing can run, made to fit the width that there is.
import { h } from "./dom.js";

const TALLEST_PX = 20_000;
const SMALLEST_ZOOM = 0.75;
const SCROLLBAR_PX = 18;
// Without allow-scripts. The same origin lets us measure it.
const SANDBOX = "allow-same-origin allow-popups allow-popups-to-escape-sandbox";

/** `history` is the plain text to fold away, with the text before it. */
export function frame(src, { history, onFolded, onBlockedImage, onFit, onFailure }) {
  const element = h("iframe.letter-frame", {
    sandbox: SANDBOX,
    title: "Formatted mail",
    referrerpolicy: "no-referrer",
    src,
  });
  element.addEventListener("load", () => {
    const page = element.contentDocument;
    if (page?.contentType !== "text/html") return onFailure();
    const root = page.documentElement;
    Object.assign(root.style, { font: getComputedStyle(element).font, overflowWrap: "break-word" });
    for (const table of page.querySelectorAll("table")) table.style.fontSize ||= "inherit";
    // Where a mail lets words break anywhere, a narrow table cell breaks them all.
    for (const each of page.querySelectorAll("body, body *")) {
      const { wordBreak, overflowWrap } = getComputedStyle(each);
      if (wordBreak === "break-word" || overflowWrap === "anywhere")
        each.style.cssText += ";word-break: normal !important; overflow-wrap: break-word !important";
    }
    if (history && fold(page, history)) onFolded();
    for (const image of page.querySelectorAll("img:not([src])")) {
      image.replaceWith(image.alt && `[${image.alt}]`);
      onBlockedImage();
    }
    // Keys that are pressed in a frame do not reach the page's shortcuts by themselves.
    page.addEventListener("keydown", (event) => {
      const copy = new KeyboardEvent("keydown", event);
      if (!element.dispatchEvent(copy)) event.preventDefault();
    });
    let width = 0;
    new ResizeObserver(() => {
      if (!element.clientWidth || width === element.clientWidth) return;
      if (!width) scalePictures(page);
      width = element.clientWidth;
      requestAnimationFrame(() => element.isConnected && onFit(fit(element, page)));
    }).observe(element);
  });
  return element;
}

const squeezed = (text) => text.replace(/[\s>*_]+/g, "");

/** Removes all from the history's first words on, if they can be told apart and no picture is among it. */
function fold(page, { before, text }) {
  // Up to any address in brackets, which the plain text may have added.
  const opening = squeezed(text).split("<")[0].slice(0, 40);
  if (!opening || squeezed(before).includes(opening)) return false;
  const walker = page.createTreeWalker(page.body, NodeFilter.SHOW_TEXT);
  const starts = new Map();
  let all = "";
  while (walker.nextNode()) {
    starts.set(all.length, walker.currentNode);
    all += squeezed(walker.currentNode.data);
  }
  const at = all.indexOf(opening);
  if (!starts.has(at) || at === 0 || all.includes(opening, at + 1)) return false;
  // From the outermost element that begins there, so that no empty border is left.
  let first = starts.get(at);
  while (squeezed(first.parentNode.textContent).startsWith(opening)) first = first.parentNode;
  const range = page.createRange();
  range.setStartBefore(first);
  range.setEnd(page.body, page.body.childNodes.length);
  if (range.cloneContents().querySelector("img[src^='data:']")) return false;
  range.deleteContents();
  return true;
}

/** A picture that gets narrower gets lower too. */
function scalePictures(page) {
  const sized = [...page.images].map((image) => [image, image.width, image.height]);
  for (const [image, width, height] of sized)
    if (width && height)
      Object.assign(image.style, { aspectRatio: `${width} / ${height}`, width: `${width}px`, maxWidth: "100%", height: "auto" });
}

/** Frees fixed widths, then shrinks, and at last scrolls. Says whether the mail is still short of room. */
function fit(element, page) {
  const { body, documentElement: root } = page;
  const share = () => element.clientWidth / Math.max(root.scrollWidth, body.scrollWidth);
  // No scrollbar may take from the width while it is measured.
  root.style.overflowY = "hidden";
  body.style.zoom = "";
  element.style.height = "0";
  freeColumns(body);
  if (share() < 1) freeWidths(body, body.clientWidth);
  const needed = share();
  if (needed < 1) body.style.zoom = Math.max(needed - 0.01, SMALLEST_ZOOM);
  const height = Math.max(root.scrollHeight, body.scrollHeight) + (share() < 1 ? SCROLLBAR_PX : 0);
  element.style.height = `${Math.min(TALLEST_PX, height)}px`;
  if (height > TALLEST_PX) root.style.overflowY = "";
  return needed < 1;
}

/** A fixed column cuts off or overlaps what is too wide for it, and the mail then seems to fit. Those side by side are stacked. */
function freeColumns(body) {
  const cramped = (each) => each.clientWidth && each.clientHeight && each.scrollWidth > each.clientWidth + 1;
  const isColumn = (each) => getComputedStyle(each).display === "inline-block";
  for (const { parentElement } of [...body.querySelectorAll("div")].filter(isColumn).filter(cramped))
    for (const column of [...parentElement.children].filter(isColumn))
      column.style.cssText += ";width: 100% !important; max-width: 100% !important";
  const fixed = [...body.querySelectorAll("table")].filter((table) => getComputedStyle(table).tableLayout === "fixed");
  for (const table of fixed) if ([...table.querySelectorAll("td, th, div")].some(cramped)) table.style.tableLayout = "auto";
}

function freeWidths(body, room) {
  const wide = (each) => each.offsetWidth > room / 2 || each.scrollWidth > room || each.matches("td, th, col");
  for (const each of [...body.querySelectorAll(":not(img)")].filter(wide)) {
    const isShare = (each.style.width || each.getAttribute("width"))?.endsWith("%");
    if (!isShare) Object.assign(each.style, { width: "auto", height: "auto" });
    each.style.minWidth = "0";
    each.removeAttribute("nowrap");
    if (each.style.whiteSpace === "nowrap") each.style.whiteSpace = "normal";
    if (each.style.whiteSpace === "pre" || each.matches("pre")) each.style.whiteSpace = "pre-wrap";
  }
  // In a table, only this lets a long address break.
  for (const link of body.querySelectorAll("a")) if (link.offsetWidth > room / 2) link.style.overflowWrap = "anywhere";
}
