import { barChart, legendOf, roundUp, stackedMeter } from "../lib/charts.js";
import { h } from "../lib/dom.js";
import { counted, number, utcDay } from "../lib/format.js";

const FATES = {
  byAgent: "Agent alone",
  afterApproval: "After approval",
  byPerson: "By a person",
  open: "Still open",
  closed: "Closed unanswered",
};
const WITH_THE_REST = { ...FATES, setAside: "Set aside" };
const UNITS = [
  ["days", 86_400],
  ["h", 3_600],
  ["min", 60],
];
const DAY = 86_400_000;
const MOST_BARS = 92;
const LABELS = 4;

export const percent = (share) => share.toLocaleString(undefined, { style: "percent" });

const unitFor = (seconds) => UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
const inUnit = (seconds, [unit, size]) =>
  `${(seconds / size).toLocaleString(undefined, { maximumFractionDigits: 1 })} ${unit}`;
export const duration = (seconds) => inUnit(seconds, unitFor(seconds));

const partsOf = (fates, amount) =>
  Object.fromEntries(Object.keys(fates).map((fate) => [`fate-${fate}`, amount(fate)]));
const described = (fates, amount) =>
  Object.entries(fates)
    .filter(([fate]) => amount(fate))
    .map(([fate, label]) => `${number(amount(fate))} ${label.toLowerCase()}`)
    .join(", ");

export function sharesChart(report) {
  const amount = (fate) => report[fate];
  const value = (fate) => `${percent(report.shares[fate])} (${number(report[fate])})`;
  return [
    stackedMeter(partsOf(FATES, amount), report.received - report.setAside, described(FATES, amount)),
    legendOf(Object.entries(FATES).map(([fate, label]) => [`fate-${fate}`, label, value(fate)])),
  ];
}

/** A bar for each day or, in a long range, for each stretch of days. `draw` gets the days that had mail. */
function barsOf({ from, to, days }, draw) {
  const isLong = Date.parse(to) - Date.parse(from) >= MOST_BARS * DAY;
  const [first, last] = (isLong ? [days[0].day, days.at(-1).day] : [from, to]).map(Date.parse);
  const length = (last - first) / DAY + 1;
  const width = length > MOST_BARS ? 7 * Math.ceil(length / 7 / MOST_BARS) : 1;
  const stretches = Array.from({ length: Math.ceil(length / width) }, () => []);
  for (const day of days) stretches[Math.floor((Date.parse(day.day) - first) / DAY / width)].push(day);
  const every = Math.ceil(stretches.length / LABELS);
  return stretches.map((stretch, at) => {
    const start = first + at * width * DAY;
    const name = utcDay(start) + (width > 1 ? ` to ${utcDay(Math.min(last, start + (width - 1) * DAY))}` : "");
    const { parts, text } = draw(stretch);
    return { parts, text: `${name}: ${text}`, label: at % every === Math.floor(every / 3) && utcDay(start) };
  });
}

const tallest = (bars) => Math.max(...bars.map(({ parts }) => Object.values(parts).reduce((a, b) => a + b)));

function fitted(chart, bars) {
  chart.style.gap = `${Math.min(1, 25 / bars.length)}%`;
  return chart;
}

export function mailChart(report) {
  const bars = barsOf(report, (days) => {
    const amount = (fate) => days.reduce((sum, day) => sum + day[fate], 0);
    const text = days.length ? `${counted(amount("received"), "mail")}: ${described(WITH_THE_REST, amount)}` : "no mail";
    return { parts: partsOf(WITH_THE_REST, amount), text };
  });
  return [
    fitted(barChart("Mail received", bars, roundUp(Math.max(2, tallest(bars))), number), bars),
    legendOf(Object.entries(WITH_THE_REST).map(([fate, label]) => [`fate-${fate}`, label, number(report[fate])])),
  ];
}

/** Medians cannot be added, so a stretch of days shows its slowest. */
export function timeChart(report) {
  const bars = barsOf(report, (days) => {
    const medians = days.map((day) => day.medianSecondsToAnswer).filter((each) => each !== null);
    const slowest = Math.max(0, ...medians);
    const text = medians.length ? duration(slowest) + (medians.length > 1 ? " on the slowest day" : "") : "no answer";
    return { parts: { "fate-byAgent": slowest }, text };
  });
  const unit = unitFor(tallest(bars));
  const top = roundUp(Math.max(1, tallest(bars) / unit[1])) * unit[1];
  return fitted(barChart("Median time to answer", bars, top, (seconds) => inUnit(seconds, unit)), bars);
}

export function waitMeter({ mails }, most) {
  return h(".wait", stackedMeter({ "fate-open": mails }, most, counted(mails, "mail")));
}
