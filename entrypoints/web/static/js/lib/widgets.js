import { fill, h, icon } from "./dom.js";
import { fullTime, shortTime } from "./format.js";
import { toast, toastError } from "./toasts.js";

const AVATAR_COLOURS = 6;

/** While its work is under way it cannot be pressed again, and a failure is shown. */
export function button(label, work, { kind = "", glyph, ...attributes } = {}) {
  const element = h(`button.button.${kind}`, { type: "button", ...attributes }, glyph && icon(glyph), label);
  element.addEventListener("click", async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      toastError(error);
    }
    element.ariaBusy = null;
  });
  return element;
}

export function iconButton(glyph, label, work, kind = "") {
  return button("", work, { kind: `quiet.square.${kind}`, glyph, "aria-label": label, title: label });
}

export const linkButton = (label, href, kind = "") => h(`a.button.${kind}`, { href }, label);
export const badge = (text, tone = "", glyph) => h(`span.badge.${tone}`, glyph && icon(glyph), text);
export const time = (iso) => h("time", { datetime: iso, title: fullTime(iso) }, shortTime(iso));
export const agentAvatar = () => h("span.avatar.agent", icon("agent"));

export function avatar(name, seed) {
  const colour = [...seed].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % AVATAR_COLOURS;
  const initial = name.match(/[\p{L}\p{N}]/u)?.[0].toUpperCase() ?? "?";
  return h(`span.avatar.hue-${colour}`, { "aria-hidden": "true" }, initial);
}

export function notice(tone, glyph, content, actions = []) {
  const buttons = actions.filter(Boolean);
  const body = h(".notice-body", h("p", content), buttons.length > 0 && h(".actions", buttons));
  return h(`.notice.${tone}`, icon(glyph), body);
}

export function empty(glyph, title, text, ...actions) {
  return h(".empty", h("span.empty-glyph", icon(glyph)), h("p.empty-title", title), h("p", text), actions);
}

export function failure(error, retry) {
  if (error.code === "resource_not_found") return empty("search", "Not found", "It may have been deleted.");
  return empty(
    "alert",
    "This could not be loaded",
    error.message,
    button("Try again", retry, { glyph: "retry" }),
  );
}

export function skeleton(rows = 3) {
  const bars = Array.from({ length: rows }, () => h("div", h("i"), h("i"), h("i")));
  return h(".skeleton", { role: "status", "aria-label": "Loading" }, bars);
}

/** Shows a placeholder, then what `draw` gives or else the failure. `draw` is handed a way to draw again. */
export function loaded(draw, container = h(".stack")) {
  async function reload() {
    try {
      fill(container, await draw(reload));
    } catch (error) {
      fill(container, failure(error, reload));
    }
  }
  reload();
  return fill(container, skeleton());
}

export function copyButton(text, what) {
  return iconButton("copy", `Copy ${what}`, async () => {
    if (!navigator.clipboard)
      throw new Error("Browsers allow copying only over HTTPS. Select the text instead.");
    await navigator.clipboard.writeText(text);
    toast("Copied");
  });
}

export const copyable = (text, what) => h(".copyable", h("code", text), copyButton(text, what));

export function secret(text, what = "signing secret") {
  return h("details.fold", h("summary", `Show ${what}`), copyable(text, what));
}

export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}
