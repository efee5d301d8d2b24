const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const CLOCK = format({ hour: "numeric", minute: "2-digit" });
const DAY = format({ month: "short", day: "numeric" });
const DATE = format({ dateStyle: "medium" });
const FULL = format({ dateStyle: "medium", timeStyle: "short" });
const UTC_DAY = format({ month: "short", day: "numeric", timeZone: "UTC" });
const DIRECTION_MARKS = /[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

export const MICROS = 1_000_000;

export function shortTime(iso) {
  const [moment, now] = [new Date(iso), new Date()];
  if (moment.toDateString() === now.toDateString()) return CLOCK(moment);
  return (moment.getFullYear() === now.getFullYear() ? DAY : DATE)(moment);
}

export const fullTime = (iso) => FULL(new Date(iso));
export const utcDay = (iso) => UTC_DAY(new Date(iso));
export const number = (value) => value.toLocaleString();
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function dollars(micros) {
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: micros < MICROS / 10 ? 4 : 2 };
  return micros > 0 && micros < 100 ? "<$0.0001" : `$${(micros / MICROS).toLocaleString("en-US", digits)}`;
}

export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1024 ** 2 ? `${Math.round(bytes / 1024)} KB` : `${(bytes / 1024 ** 2).toFixed(1)} MB`;
}

/** not_allowlisted, mail.released and replyPrice as words. */
export function words(code) {
  const text = code.replace(/[._]/g, " ").replace(/[A-Z]/g, " $&").toLowerCase();
  return text[0].toUpperCase() + text.slice(1);
}

/** Without the marks that can make "fdp.exe" read as "exe.pdf". */
export const straight = (text) => text.replace(DIRECTION_MARKS, "");

export const senderName = ({ name, address }) => straight(name || address) || "Unknown sender";
export const mailbox = ({ name, address }) => straight(name ? `${name} <${address}>` : address);
