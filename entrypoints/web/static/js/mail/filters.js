// The search box and filters above the list, and the API query that they make.
import { boot } from "../lib/boot.js";
import { h, icon } from "../lib/dom.js";
import { field, select } from "../lib/forms.js";
import { searchBox } from "../lib/search-box.js";
import { button } from "../lib/widgets.js";
import { isTeam, watchPeople } from "../team/people.js";
import { go, NO_FILTERS, place } from "./place.js";
import { REASON_GROUPS } from "./reasons.js";

// While a year is being typed, the box holds 0002, 0020 and 0202.
const WHOLE_DAY = /^[1-9]\d{3}-\d\d-\d\d$/;

export const isFiltered = (now) => Object.keys(NO_FILTERS).some((name) => now[name]);

export function listQuery({ tab, q, reason, assigned, unread, hasAttachment, from, to }) {
  const flags = { unread: Boolean(unread), hasAttachment: Boolean(hasAttachment) };
  const days = [from, to].map(wholeDay);
  const [first, last] = days.every(Boolean) ? days.sort() : days;
  return {
    ...boot.tabs[tab],
    q: q.trim(),
    reason,
    assigned,
    ...flags,
    from: local(first, "00:00:00"),
    to: local(last, "23:59:59.999"),
  };
}

const wholeDay = (day) => (WHOLE_DAY.test(day) && local(day, "00:00:00") ? day : "");

// A day is the reader's own, not UTC's.
function local(day, clock) {
  return day && new Date(`${day}T${clock}`).toJSON();
}

export function filters() {
  const search = searchBox("Search mail", (q) => q !== place().q && go({ q }, { replace: Boolean(place().q) }));

  const chip = (label, glyph, work) => button(label, work, { kind: "chip", glyph });
  const toggle = (name) => () => go({ [name]: place()[name] ? "" : "1" });
  const day = (name) =>
    h("input", {
      type: "date",
      max: "9998-12-31",
      onchange: ({ target }) => go({ [name]: wholeDay(target.value) }, { replace: true }),
    });
  const [from, to] = [day("from"), day("to")];
  const dates = h(".dates", { hidden: true }, field("Since", from), field("Until", to));
  const whose = (value) => () => go({ assigned: place().assigned === value ? "" : value });
  const chips = {
    mine: chip("Mine", null, whose("mine")),
    unassigned: chip("Unassigned", null, whose("unassigned")),
    unread: chip("Unread", "mail", toggle("unread")),
    hasAttachment: chip("Attachments", "clip", toggle("hasAttachment")),
    dates: chip("Dates", "calendar", () => {
      dates.hidden = !dates.hidden;
      go(dates.hidden ? { from: "", to: "" } : {});
    }),
  };

  const reason = select("reason", [["", "Any reason"]], "", {
    "aria-label": "Reason",
    onchange: ({ target }) => go({ reason: target.value }),
  });
  for (const [label, group] of Object.entries(REASON_GROUPS)) {
    const options = Object.entries(group).map(([value, [text]]) => h("option", { value }, text));
    reason.append(h("optgroup", { label }, options.sort((a, b) => a.text.localeCompare(b.text))));
  }

  function show(now) {
    search.show(now.q);
    reason.value = now.reason;
    if (wholeDay(from.value) !== now.from) from.value = now.from;
    if (wholeDay(to.value) !== now.to) to.value = now.to;
    if (now.from || now.to) dates.hidden = false;
    for (const value of ["mine", "unassigned"]) {
      chips[value].ariaPressed = now.assigned === value;
      chips[value].hidden = !isTeam() && now.assigned !== value;
    }
    chips.unread.ariaPressed = Boolean(now.unread);
    chips.hasAttachment.ariaPressed = Boolean(now.hasAttachment);
    chips.dates.ariaPressed = !dates.hidden;
  }

  watchPeople(() => show(place()));
  const box = h(".search", icon("search"), search.input, h("kbd", { "aria-hidden": "true" }, "/"));
  return {
    element: h(".filters", { role: "search" }, box, h(".chips", Object.values(chips), reason), dates),
    show,
    focus: () => search.input.focus(),
  };
}
