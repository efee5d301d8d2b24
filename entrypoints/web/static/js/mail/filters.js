// The search box and filters above the list, and the API query that they make.
import { boot } from "../lib/boot.js";
import { h, icon } from "../lib/dom.js";
import { field, select } from "../lib/forms.js";
import { debounced } from "../lib/timing.js";
import { button } from "../lib/widgets.js";
import { go, NO_FILTERS, place } from "./place.js";
import { REASONS } from "./reasons.js";

const TYPING_MS = 200;

export const isFiltered = (now) => Object.keys(NO_FILTERS).some((name) => now[name]);

export function listQuery({ tab, q, reason, unread, hasAttachment, from, to }) {
  const flags = { unread: Boolean(unread), hasAttachment: Boolean(hasAttachment) };
  return {
    ...boot.tabs[tab],
    q: q.trim(),
    reason,
    ...flags,
    from: local(from, "00:00:00"),
    to: local(to, "23:59:59.999"),
  };
}

// A day is the reader's own, not UTC's. What is no date goes as it is, for the server to explain.
function local(day, clock) {
  return day && (new Date(`${day}T${clock}`).toJSON() ?? day);
}

export function filters() {
  const search = h("input", {
    type: "search",
    placeholder: "Search mail",
    "aria-label": "Search mail",
    maxlength: 256,
  });
  const runSearch = () =>
    search.value !== place().q && go({ q: search.value }, { replace: Boolean(place().q) });
  search.addEventListener("input", debounced(runSearch, TYPING_MS));

  const chip = (label, glyph, work) => button(label, work, { kind: "chip", glyph });
  const toggle = (name) => () => go({ [name]: place()[name] ? "" : "1" });
  const day = (name) =>
    h("input", { type: "date", onchange: ({ target }) => go({ [name]: target.value }, { replace: true }) });
  const [from, to] = [day("from"), day("to")];
  const dates = h(".dates", { hidden: true }, field("Since", from), field("Until", to));
  const chips = {
    unread: chip("Unread", "mail", toggle("unread")),
    hasAttachment: chip("Attachments", "clip", toggle("hasAttachment")),
    dates: chip("Dates", "calendar", () => {
      dates.hidden = !dates.hidden;
      go(dates.hidden ? { from: "", to: "" } : {});
    }),
  };

  const labels = Object.entries(REASONS).map(([name, [label]]) => [name, label]);
  const reason = select("reason", [["", "Any reason"], ...labels.sort((a, b) => a[1].localeCompare(b[1]))], "", {
    "aria-label": "Reason",
    onchange: ({ target }) => go({ reason: target.value }),
  });

  function show(now) {
    for (const [box, value] of [
      [search, now.q],
      [reason, now.reason],
      [from, now.from],
      [to, now.to],
    ])
      if (box.value !== value) box.value = value;
    if (now.from || now.to) dates.hidden = false;
    chips.unread.ariaPressed = Boolean(now.unread);
    chips.hasAttachment.ariaPressed = Boolean(now.hasAttachment);
    chips.dates.ariaPressed = !dates.hidden;
  }

  const box = h(".search", icon("search"), search, h("kbd", { "aria-hidden": "true" }, "/"));
  return {
    element: h(".filters", { role: "search" }, box, h(".chips", Object.values(chips), reason), dates),
    show,
    focus: () => search.focus(),
  };
}
