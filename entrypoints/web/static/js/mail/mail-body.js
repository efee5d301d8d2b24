// A mail's body: its text with the quotes folded, or its HTML in a frame where nothing can run.
import { fill, h } from "../lib/dom.js";
import { button } from "../lib/widgets.js";

const FIRST_CHARACTERS = 20_000;
const TALLEST_FRAME_PX = 20_000;
// Without allow-scripts. The same origin lets us measure it.
const SANDBOX = "allow-same-origin allow-popups allow-popups-to-escape-sandbox";

export function mailBody(mail, path) {
  const element = h(".letter-body");
  const hasQuotes = squeezed(mail.newText) !== squeezed(mail.text);
  const option = (label, changes, glyph) => button(label, () => show(changes), { kind: "link", glyph });
  // Held mail starts as text, where a link cannot be dressed up.
  const shown = {
    html: mail.hasHtml && mail.status === "dispatched" && !hasQuotes,
    quotes: false,
    images: false,
  };

  function show(changes) {
    const { html, quotes, images } = Object.assign(shown, changes);
    const hadFocus = element.contains(document.activeElement);
    const loadImages = Object.assign(option("Load remote images", { images: true }, "image"), {
      hidden: true,
    });
    const options = html
      ? [option("Show plain text", { html: false }), loadImages]
      : [
          hasQuotes && option(quotes ? "Hide quoted text" : "Show quoted text", { quotes: !quotes }),
          mail.hasHtml && option("Show formatted", { html: true }),
        ];
    fill(
      element,
      html
        ? frame(`${path}/html${images ? "?remoteImages=true" : ""}`, () => (loadImages.hidden = images))
        : text(quotes ? mail.text : mail.newText),
      options.some(Boolean) && h(".body-options", options),
    );
    if (hadFocus) element.querySelector(".body-options button")?.focus({ preventScroll: true });
  }
  show({});
  return element;
}

const squeezed = (text) => text.replace(/\s+/g, "");

function text(whole) {
  if (!whole.trim()) return h("p.muted", "This mail has no text.");
  const paragraph = h("p.prose", { dir: "auto" }, whole.slice(0, FIRST_CHARACTERS));
  if (whole.length > FIRST_CHARACTERS)
    paragraph.append(
      "… ",
      button("Show all", () => fill(paragraph, whole), { kind: "link" }),
    );
  return paragraph;
}

function frame(src, onBlockedImage) {
  const element = h("iframe.letter-frame", {
    sandbox: SANDBOX,
    title: "Formatted mail",
    referrerpolicy: "no-referrer",
    src,
  });
  element.addEventListener("load", () => {
    const root = element.contentDocument?.documentElement;
    if (!root || element.contentDocument.contentType !== "text/html") {
      return element.replaceWith(h("p.muted", "The formatted version cannot be shown."));
    }
    Object.assign(root.style, {
      font: getComputedStyle(element).font,
      overflowWrap: "break-word",
      padding: "6px",
    });
    for (const table of root.querySelectorAll("table")) table.style.fontSize ||= "inherit";
    for (const image of root.querySelectorAll("img[src]"))
      Object.assign(image.style, { maxWidth: "100%", objectFit: "contain" });
    for (const image of root.querySelectorAll("img:not([src])")) {
      image.replaceWith(image.alt && `[${image.alt}]`);
      onBlockedImage();
    }
    let width;
    new ResizeObserver(() => {
      if (width === (width = element.clientWidth)) return;
      requestAnimationFrame(() => fit(element, root));
    }).observe(element);
  });
  return element;
}

function fit(element, root) {
  element.style.height = "0";
  const scrollbar = root.scrollWidth > element.clientWidth ? 18 : 0;
  element.style.height = `${Math.min(TALLEST_FRAME_PX, Math.max(root.scrollHeight, root.offsetHeight) + scrollbar)}px`;
}
