// What can be done with the ticked rows.
import { api, inboxPath, readPages } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { toast } from "../lib/toasts.js";
import { button, iconButton } from "../lib/widgets.js";
import { inbox, mailChanged } from "../shell/inboxes.js";
import { canManage } from "../team/role.js";
import { confirmUnverified } from "./remedies.js";

/** `which` names the mail by `ids`, `threadKeys` or `reason`. */
export async function actInBulk(action, which, verb) {
  const { done, skipped } = await api
    .post(`${inboxPath(inbox)}/bulk`, { action, ...which })
    .finally(() => mailChanged(inbox));
  const rest = skipped ? `. ${counted(skipped, "mail")} left for you to open.` : "";
  toast(`${counted(done, "mail")} ${verb}${rest}`);
}

export function whatGoes(mails, replies) {
  const answers = replies ? `, ${number(replies)} ${replies === 1 ? "reply" : "replies"}` : "";
  return `This deletes ${counted(mails, "mail")}${answers} and any discussion with the agent, for good.`;
}

const isDiscarded = (mail) => mail.actions.includes("restore");

export function bulkBar(items, { grouped, allPicked, pickAll, clear }) {
  const base = inboxPath(inbox);

  // Rows that fail stay in the list, and stay ticked.
  async function each(done, request, undo) {
    const errors = [];
    for (const item of items) await request(item).catch((error) => errors.push(error));
    mailChanged(inbox);
    if (errors.length) throw new Error(`${errors.length} of ${items.length} failed. ${errors[0].message}`);
    clear();
    toast(`${counted(items.length, grouped ? "thread" : "mail")} ${done}`, { undo });
  }

  const which = grouped
    ? { threadKeys: items.map((item) => item.threadKey) }
    : { ids: items.map((item) => item.id) };
  const some = (action) => items.some((item) => item.actions.includes(action));
  const act = (action, verb, more) => () => actInBulk(action, { ...which, ...more }, verb).then(clear);

  async function approve() {
    const text = "Their drafts are sent as they are. One that newer mail has overtaken is left for you.";
    const askedAt = Date.now();
    if (await confirm(`Approve ${counted(items.length, "thread")}?`, text, "Approve and send", "primary"))
      await act("approve", "approved", { decidedMsAgo: Math.max(0, Date.now() - askedAt) })();
  }

  async function mark(read) {
    await api.post(`${base}/read`, { read, ...which });
    clear();
    mailChanged(inbox);
  }

  async function release() {
    const unverified = items.filter((item) => !item.authenticated).length;
    if (unverified && !(await confirmUnverified(unverified))) return;
    await each("released", post("release"));
  }

  async function remove() {
    const total = (name) => items.reduce((sum, item) => sum + item[name], 0);
    const text = whatGoes(total("mailCount"), total("replyCount"));
    if (!(await confirm(`Delete ${counted(items.length, "thread")}?`, text, "Delete"))) return;
    await each("deleted", ({ threadKey }) => api.delete(`${base}/threads/${threadKey}`));
  }

  const post = (action) => (item) => api.post(`${base}/emails/${item.id}/${action}`);
  const discard = () => each("discarded", post("discard"), () => each("restored", post("restore")));

  // A row stands for its thread, in which more than the mail that it shows may be discarded.
  async function restore() {
    let done = 0;
    try {
      for (const item of items.filter(isDiscarded)) {
        const whole = grouped && item.mailCount > 1;
        const mails = whole ? (await readPages(`${base}/threads/${item.threadKey}`, {}, () => true)).items : [item];
        for (const mail of mails.filter(isDiscarded)) await post("restore")(mail).then(() => done++);
      }
    } finally {
      mailChanged(inbox);
    }
    clear();
    toast(`${counted(done, "mail")} restored to Quarantine`);
  }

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
    h("strong", `${number(items.length)} selected`),
    grouped && [
      iconButton("mail-open", "Mark as read", () => mark(true)),
      iconButton("mail", "Mark as unread", () => mark(false)),
      canManage && iconButton("trash", "Delete", remove),
    ],
    iconButton("close", "Clear the selection", clear),
    h(
      ".bulk-decisions",
      !grouped && [some("release") && button("Release", release), some("discard") && button("Discard", discard)],
      some("restore") && button("Restore", restore),
      items.some((item) => item.condition === "needs_person") && [
        items.some((item) => item.reason === "pending_approval") && button("Approve", approve),
        items.some((item) => item.reason !== "pending_approval") && button("Try again", act("retry", "tried again")),
        some("dismiss") && button("Dismiss", act("dismiss", "dismissed")),
      ],
    ),
  );
}
