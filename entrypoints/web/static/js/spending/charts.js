import { h } from "../lib/dom.js";
import { dollars, utcDay } from "../lib/format.js";

const PARTS = { actual: "Actual", estimated: "Estimated", reserved: "Reserved" };
// A limit this many times the busiest day would flatten every bar, so it is then named but not drawn to scale.
const LIMIT_IN_VIEW = 5;
const LABEL_EVERY = 7;

export const total = (spent) => spent.actual + spent.estimated + spent.reserved;
const described = (spent) =>
  Object.keys(PARTS)
    .map((part) => `${dollars(spent[part])} ${part}`)
    .join(", ");

function sized(element, side, share) {
  element.style[side] = `${Math.min(100, 100 * share)}%`;
  return element;
}

function segments(spent, side, whole) {
  return Object.keys(PARTS).map(
    (part) => spent[part] > 0 && sized(h(`i.${part}`), side, spent[part] / whole),
  );
}

export function meter(spent) {
  return h(
    ".meter",
    { role: "img", "aria-label": described(spent), title: described(spent) },
    segments(spent, "width", Math.max(spent.limit, total(spent))),
  );
}

export function legend(spent) {
  return h(
    "ul.legend",
    Object.entries(PARTS).map(([part, label]) =>
      h("li", h(`i.${part}`), label, h("strong", dollars(spent[part]))),
    ),
  );
}

/** What is reserved now is shown on today's bar. */
export function dailyChart(closed, today) {
  const days = closed.map((day, at) => ({ ...day, reserved: at === closed.length - 1 ? today.reserved : 0 }));
  const busiest = Math.max(...days.map(total));
  const toScale = !busiest || today.limit <= busiest * LIMIT_IN_VIEW;
  const top = roundUp(Math.max(busiest, toScale ? today.limit : 0, 1000));
  const rules = [0, 0.5, 1].map((share) =>
    sized(h(".rule", h("span", dollars(top * share))), "bottom", share),
  );
  const limit = h(
    toScale ? ".limit" : ".limit.beyond",
    h("span", `Daily limit ${dollars(today.limit)}${toScale ? "" : " ↑"}`),
  );
  const bars = days.map((day, at) => {
    const text = `${utcDay(day.day)}: ${described(day)}`;
    const label = (days.length - 1 - at) % LABEL_EVERY === 0 && h("span", utcDay(day.day));
    return h(".bar", { role: "img", "aria-label": text, title: text }, segments(day, "height", top), label);
  });
  return h(
    ".chart",
    { role: "group", "aria-label": "Spending on each of the last 30 days" },
    rules,
    bars,
    !busiest && h("p", "No model spending in these 30 days"),
    sized(limit, "bottom", toScale ? today.limit / top : 1),
  );
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((steps) => steps * unit >= value);
}
