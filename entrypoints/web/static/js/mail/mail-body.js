// A mail's body, as text or formatted. Only history that the thread already shows is folded away.
import { fill, h } from "../lib/dom.js";
import { linked } from "../lib/links.js";
import { frame } from "../lib/mail-frame.js";
import { button } from "../lib/widgets.js";

const FIRST_CHARACTERS = 20_000;

/** `onFormatted` is told whether the formatted version is the one on show. */
export function mailBody(mail, path, onFormatted) {
  const element = h(".letter-body");
  const option = (label, changes, glyph) => button(label, () => show(changes), { kind: "link", glyph });
  // Held mail starts as text, where a link cannot be dressed up.
  const shown = { html: mail.hasHtml && mail.status === "dispatched", quotes: false, images: false };

  function show(changes) {
    const { html, quotes, images } = Object.assign(shown, changes);
    const hadFocus = element.contains(document.activeElement);
    const src = `${path}/html${images ? "?remoteImages=true" : ""}`;
    const folded = !quotes && mail.foldedText;
    const toggleQuotes = option(quotes ? "Hide quoted text" : "Show quoted text", { quotes: !quotes });
    const loadImages = option("Load remote images", { images: true }, "image");
    const enlarge = h("a.button.link", { href: src, target: "_blank", rel: "noopener" }, "Open at full width");
    toggleQuotes.hidden = !mail.foldedText || (html && !quotes);
    loadImages.hidden = enlarge.hidden = true;
    const formatted = () =>
      frame(src, {
        history: folded && { before: folded, text: mail.text.slice(folded.length) },
        onFolded: () => (toggleQuotes.hidden = false),
        onBlockedImage: () => (loadImages.hidden = images),
        onFit: (isTight) => (enlarge.hidden = !isTight),
        onFailure: () => show({ html: false, failed: true }),
      });
    fill(
      element,
      changes.failed && h("p.muted", "The formatted version cannot be shown."),
      html ? formatted() : text(folded || mail.text),
      (mail.hasHtml || mail.foldedText) &&
        h(
          ".body-options",
          toggleQuotes,
          mail.hasHtml && option(html ? "Show plain text" : "Show formatted", { html: !html }),
          loadImages,
          enlarge,
        ),
    );
    onFormatted(html);
    if (hadFocus) element.querySelector(".body-options button:not([hidden])")?.focus({ preventScroll: true });
  }
  show({});
  return element;
}

function text(whole) {
  if (!whole.trim()) return h("p.muted", "This mail has no text.");
  const paragraph = h("p.prose", { dir: "auto" }, linked(whole.slice(0, FIRST_CHARACTERS)));
  if (whole.length > FIRST_CHARACTERS)
    paragraph.append(
      "… ",
      button("Show all", () => fill(paragraph, h("span", linked(whole))), { kind: "link" }),
    );
  return paragraph;
}
