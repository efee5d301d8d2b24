// Starting a rehearsal, and the list of earlier ones.
import { api, inboxPath } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted, dollars, fullTime } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { pagedTable } from "../lib/tables.js";
import { badge } from "../lib/widgets.js";
import { inbox, settingsUrl } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";
import { rehearsalResult } from "./rehearsal-result.js";
import { removeButton } from "./removal.js";

function urlOf(id) {
  const url = new URL(settingsUrl("rehearsal"), location.href);
  url.searchParams.set("rehearsal", id);
  return url.pathname + url.search;
}

async function begin(request) {
  const base = inboxPath(inbox);
  const { mails, most, mostForOneCallEach } = await api.post(`${base}/rehearsal-quote`, request);
  const cost = `It can cost at most ${dollars(most)} of the model budget, or ${dollars(mostForOneCallEach)} if each mail is short and takes one call. Nothing is sent.`;
  if (!(await confirm(`Rehearse on ${counted(mails, "mail")}?`, cost, "Rehearse", "primary"))) return;
  location.assign(urlOf((await api.post(`${base}/rehearsals`, request)).id));
}

export async function rehearsal(reload) {
  const path = `${inboxPath(inbox)}/rehearsals`;
  const chosen = new URLSearchParams(location.search).get("rehearsal");
  if (chosen) return rehearsalResult(`${path}/${encodeURIComponent(chosen)}`, () => begin({ again: chosen }));
  const columns = [
    [
      "Started",
      (each) => [
        h("a", { href: urlOf(each.id) }, fullTime(each.createdAt)),
        h("small", `${counted(each.mails, "mail")}, ${dollars(each.cost)}`),
      ],
    ],
    ["Marks", (each) => (each.state === "done" ? `${each.good} good, ${each.bad} bad` : badge("Running", "info"))],
    [
      "Actions",
      ({ id }) => removeButton("Delete", "this rehearsal", "Its drafts and marks go.", `${path}/${id}`, reload),
      "end",
    ],
  ];
  const about =
    "See what the agent would have answered. Nothing is sent, no thread changes and no points are used. The model's cost counts against the budget.";
  const count = input("last", { type: "number", min: 1, max: 200, value: 20, required: true });
  return [
    card(
      "Rehearse on stored mail",
      about,
      form("Rehearse", ({ last }) => begin({ last: Number(last) }), [
        field("How many of the newest mails", count, "Old mail counts too, once it is brought in with the command mailward import."),
      ]),
    ),
    card(
      "Try a sample",
      null,
      form("Try it", (sample) => begin({ sample }), [
        field("From", input("sender", { required: true, value: "customer@example.com" })),
        field("Subject", input("subject")),
        field("Text", h("textarea", { name: "text", rows: 4, required: true })),
      ]),
    ),
    card("Earlier rehearsals", null, await pagedTable(path, columns, "None yet.")),
  ];
}
