// A reply as its recipient gets it. Its HTML is Mailward's own, with a few tags and all else escaped.
// It is still never parsed as markup: known tags become elements, and the rest becomes text.
import { fill, h } from "../lib/dom.js";
import { linked } from "../lib/links.js";
import { button } from "../lib/widgets.js";

// A link's text is its address, so it is made anew from that.
const TAGS = new Set("p div br hr h3 ul ol li em strong code pre blockquote table thead tbody tr th td".split(" "));
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };

/** `body` is {text, html}. */
export function replyBody({ text, html }) {
  const plain = () => h("p.prose", { dir: "auto" }, linked(text));
  if (!html) return plain();
  const shown = h("", formatted(html));
  let isPlain = false;
  const toggle = button(
    "Show plain text",
    () => {
      isPlain = !isPlain;
      fill(shown, isPlain ? plain() : formatted(html));
      toggle.textContent = isPlain ? "Show formatted" : "Show plain text";
    },
    { kind: "link" },
  );
  return h(".letter-body", shown, h(".body-options", toggle));
}

export function formatted(html) {
  const open = [h(".prose.formatted")];
  for (const [, closes, tag, attributes, text] of html.matchAll(/<(\/?)(\w+)([^>]*)>|([^<]+)/g)) {
    if (text) open.at(-1).append(...linked(text.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity)));
    else if (!TAGS.has(tag)) continue;
    else if (closes) open.pop();
    else {
      const element = h(tag, { dir: attributes.match(/ dir="(\w+)"/)?.[1] });
      if (tag === "li" && attributes) element.setAttribute("value", attributes.match(/\d+/)[0]);
      open.at(-1).append(element);
      if (tag !== "br" && tag !== "hr") open.push(element);
    }
  }
  return open[0];
}
