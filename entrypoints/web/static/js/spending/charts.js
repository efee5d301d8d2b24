import { barChart, legendOf, roundUp, sized, stackedMeter } from "../lib/charts.js";
import { h } from "../lib/dom.js";
import { dollars, utcDay } from "../lib/format.js";

const PARTS = { actual: "Actual", estimated: "Estimated", reserved: "Reserved" };
// A limit this many times the busiest day would flatten every bar, so it is then named but not drawn to scale.
const LIMIT_IN_VIEW = 5;
const LABEL_EVERY = 7;

export const total = (spent) => spent.actual + spent.estimated + spent.reserved;
const partsOf = ({ actual, estimated, reserved }) => ({ actual, estimated, reserved });
const described = (spent) =>
  Object.keys(PARTS)
    .map((part) => `${dollars(spent[part])} ${part}`)
    .join(", ");

export function meter(spent) {
  return stackedMeter(partsOf(spent), Math.max(spent.limit, total(spent)), described(spent));
}

export function legend(spent) {
  return legendOf(Object.entries(PARTS).map(([part, label]) => [part, label, dollars(spent[part])]));
}

/** What is reserved now is shown on today's bar. */
export function dailyChart(closed, today) {
  const days = closed.map((day, at) => ({ ...day, reserved: at === closed.length - 1 ? today.reserved : 0 }));
  const busiest = Math.max(...days.map(total));
  const toScale = !busiest || today.limit <= busiest * LIMIT_IN_VIEW;
  const top = roundUp(Math.max(busiest, toScale ? today.limit : 0, 1000));
  const limit = h(
    toScale ? ".limit" : ".limit.beyond",
    h("span", `Daily limit ${dollars(today.limit)}${toScale ? "" : " ↑"}`),
  );
  const bars = days.map((day, at) => ({
    parts: partsOf(day),
    text: `${utcDay(day.day)}: ${described(day)}`,
    label: (days.length - 1 - at) % LABEL_EVERY === 0 && utcDay(day.day),
  }));
  return barChart(
    "Spending on each of the last 30 days",
    bars,
    top,
    dollars,
    !busiest && h("p", "No model spending in these 30 days"),
    sized(limit, "bottom", toScale ? today.limit / top : 1),
  );
}
