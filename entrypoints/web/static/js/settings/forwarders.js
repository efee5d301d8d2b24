import { api, inboxPath } from "../lib/api.js";
import { field, form, input, select } from "../lib/forms.js";
import { table } from "../lib/tables.js";
import { button } from "../lib/widgets.js";
import { nameForwarder } from "../mail/forwarder-notice.js";
import { inbox, updateInbox } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";
import { editInbox, inboxPart } from "./following.js";

const KINDS = { form: "Contact form", group: "Group" };

export function forwarders() {
  async function add(typed, element) {
    await nameForwarder(inbox, typed);
    updateInbox(await api.get(inboxPath(inbox)));
    element.reset();
  }
  const remove = (leaving) =>
    editInbox(inbox, (seen) => ({ forwarders: seen.forwarders.filter(({ address }) => address !== leaving) }));
  const columns = [
    ["Address", ({ address }) => address],
    ["Kind", ({ kind }) => KINDS[kind]],
    ["Actions", ({ address }) => button("Remove", () => remove(address), { kind: "quiet" }), "end"],
  ];
  const about =
    "Mail from one of these is answered to the person who wrote it, and the list above applies to that person. Anybody can type an address into a form, so a guarded inbox holds those replies for your approval.";
  return card("Contact forms and groups", about, [
    inboxPart(
      () => inbox.forwarders,
      () => table(columns, inbox.forwarders, "None yet."),
    ),
    form("Add forwarder", add, [
      field("Its address", input("address", { required: true, placeholder: "website@example.com" })),
      field("Kind", select("kind", Object.entries(KINDS), "form")),
    ]),
  ]);
}
