// What can be done with the ticked rows.
import { api, inboxPath } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { toast } from "../lib/toasts.js";
import { button, iconButton } from "../lib/widgets.js";
import { inbox, mailChanged } from "../shell/inboxes.js";
import { confirmUnverified } from "./remedies.js";

export function bulkBar(items, { grouped, allPicked, pickAll, clear }) {
  const base = inboxPath(inbox);

  // Rows that fail stay in the list, and stay ticked.
  async function each(done, request) {
    const errors = [];
    for (const item of items) await request(item).catch((error) => errors.push(error));
    mailChanged(inbox);
    if (errors.length) throw new Error(`${errors.length} of ${items.length} failed. ${errors[0].message}`);
    clear();
    toast(`${counted(items.length, grouped ? "thread" : "mail")} ${done}`);
  }

  async function mark(read) {
    const which = grouped
      ? { threadKeys: items.map((item) => item.threadKey) }
      : { ids: items.map((item) => item.id) };
    await api.post(`${base}/read`, { read, ...which });
    clear();
    mailChanged(inbox);
  }

  async function release() {
    const unverified = items.filter((item) => !item.authenticated).length;
    if (unverified && !(await confirmUnverified(unverified))) return;
    await each("released", ({ id }) => api.post(`${base}/emails/${id}/release`));
  }

  async function remove() {
    const text = "Their mail, replies and discussions are deleted for good.";
    if (!(await confirm(`Delete ${counted(items.length, "thread")}?`, text, "Delete"))) return;
    await each("deleted", ({ threadKey }) => api.delete(`${base}/threads/${threadKey}`));
  }

  const discard = () => each("discarded", ({ id }) => api.post(`${base}/emails/${id}/discard`));
  const all = h("input", {
    type: "checkbox",
    checked: allPicked,
    "aria-label": "Select all",
    onchange: allPicked ? clear : pickAll,
  });
  all.indeterminate = !allPicked;
  return h(
    ".bulk",
    { role: "group", "aria-label": "Selected mail" },
    all,
    h("strong", `${items.length} selected`),
    h("span.spacer"),
    grouped
      ? [
          iconButton("mail-open", "Mark as read", () => mark(true)),
          iconButton("mail", "Mark as unread", () => mark(false)),
          iconButton("trash", "Delete", remove),
        ]
      : [button("Release", release), button("Discard", discard)],
    iconButton("close", "Clear the selection", clear),
  );
}
