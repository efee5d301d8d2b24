// Bars of stacked parts. `parts` maps each part's name, which is also its class, to its amount.
import { h } from "./dom.js";

export function sized(element, side, share) {
  element.style[side] = `${Math.min(100, 100 * share)}%`;
  return element;
}

function segments(parts, side, whole) {
  return Object.entries(parts).map(([part, amount]) => amount > 0 && sized(h(`i.${part}`), side, amount / whole));
}

export function stackedMeter(parts, whole, text) {
  return h(".meter", { role: "img", "aria-label": text, title: text }, segments(parts, "width", whole));
}

/** Entries are [part, label, value]. */
export function legendOf(entries) {
  return h(
    "ul.legend",
    entries.map(([part, label, value]) => h("li", h(`i.${part}`), label, h("strong", value))),
  );
}

/** Each bar has `parts`, the `text` that describes it, and perhaps a `label` below it. */
export function barChart(title, bars, top, format, ...more) {
  return h(
    ".chart",
    { role: "group", "aria-label": title },
    [0, 0.5, 1].map((share) => sized(h(".rule", h("span", format(top * share))), "bottom", share)),
    bars.map(({ parts, text, label }) =>
      h(
        ".bar",
        { role: "img", "aria-label": text, title: text },
        segments(parts, "height", top),
        label && h("span", label),
      ),
    ),
    more,
  );
}

export function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((steps) => steps * unit >= value);
}
