// Suppressed addresses and the audit trail.
import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted, dollars, fullTime, number, words } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { fieldName } from "../lib/refusals.js";
import { pagedTable } from "../lib/tables.js";
import { toast } from "../lib/toasts.js";
import { badge } from "../lib/widgets.js";
import { card } from "../shell/shell.js";
import { removeButton } from "./removal.js";

export async function suppressions(reload) {
  const columns = [
    ["Address", (each) => [each.address, h("small", each.detail)]],
    ["Why", (each) => [badge(words(each.trouble), "bad"), h("small", fullTime(each.createdAt))]],
    [
      "Actions",
      (each) =>
        removeButton(
          "Clear",
          each.address,
          "Replies can go to it again.",
          `/api/suppressions/${each.id}`,
          reload,
        ),
      "end",
    ],
  ];
  const about =
    "After a bounce or a spam complaint, an address gets no more replies. This protects your domain's reputation.";
  return [
    card("Suppressions", about, await pagedTable("/api/suppressions", columns, "No address is suppressed.")),
    card(
      "Erase a correspondent",
      "Deletes every thread with one address, in all of your inboxes.",
      form("Erase", erase, field("Their address", input("address", { required: true, inputmode: "email" }))),
    ),
  ];
}

async function erase({ address }, element) {
  if (
    !(await confirm(
      `Erase ${address}?`,
      "Their mail, the replies and the discussions are deleted for good.",
      "Erase",
    ))
  )
    return;
  toast(`${counted((await api.post("/api/erasures", { address })).mails, "mail")} erased`);
  element.reset();
}

/** The trail stores what changed under the code's names, and budgets in millionths of a dollar. */
function detailOf({ action, detail }) {
  if (action === "inbox.changed" || action === "workflow.changed") return detail.split(", ").map(fieldName).join(", ");
  if (action !== "setting.changed") return detail;
  const [name, value] = detail.split(" = ");
  const shown = name.startsWith("budget") ? dollars : number;
  return `${fieldName(name)}: ${value === "default" ? "back to the default" : shown(Number(value))}`;
}

export async function audit() {
  const names = new Map((await api.get("/api/tokens")).items.map((each) => [each.id, each.name]));
  function actor(entry) {
    const [kind, id] = entry.actor.split(":");
    const known = kind === "cli" ? "Command line" : id === boot.sessionId ? "This browser" : names.get(id);
    return h(
      "span",
      { title: entry.actor },
      ["owner", "member"].includes(kind) ? `API token${known ? `: ${known}` : ""}` : known || words(kind),
    );
  }
  const columns = [
    ["What", (entry) => [words(entry.action), entry.detail && h("small", detailOf(entry))]],
    ["Who", (entry) => (entry.person ? [entry.person, h("small", actor(entry))] : actor(entry)), "muted"],
    ["When", (entry) => fullTime(entry.createdAt), "muted.end"],
  ];
  return card(
    "Audit trail",
    "Who released, approved or changed what.",
    await pagedTable("/api/audit", columns, "Nothing has happened yet."),
  );
}
