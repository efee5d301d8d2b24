// Mail that looks like a form's or a group's says so, with the button that gets its writers answered.
import { api, inboxPath } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { counted, straight } from "../lib/format.js";
import { toast } from "../lib/toasts.js";
import { button, notice } from "../lib/widgets.js";
import { mailChanged } from "../shell/inboxes.js";
import { canManage } from "../team/role.js";

const KINDS = { form: "a contact form", group: "a group" };

export async function nameForwarder(inbox, { address, kind }) {
  const name = (release) => api.post(`${inboxPath(inbox)}/forwarders`, { address, kind, release });
  let taken = await name(false);
  const why =
    "Their writers are not allowed senders, or nothing proves that they came from this forwarder. " +
    "If you release them, the agent reads them, and its replies go to the writers that they name.";
  if (taken.held && (await confirm(`Also release ${counted(taken.held, "mail")}?`, why, "Release", "primary")))
    taken = await name(true);
  toast(taken.goingOn ? `Forwarder named, and ${counted(taken.goingOn, "mail")} taken up` : "Forwarder named");
  mailChanged(inbox);
}

export const isNamed = ({ suggestedForwarder }, inbox) =>
  inbox.forwarders?.some(({ address }) => address === suggestedForwarder.address);

export function forwarderNotice(mail, inbox) {
  const seen = mail.suggestedForwarder;
  const address = straight(seen.address);
  async function press() {
    await nameForwarder(inbox, seen);
    // A mail that shared its thread with other writers has a new one by now.
    const { threadKey } = await api.get(`${inboxPath(inbox)}/emails/${mail.id}`);
    if (threadKey !== mail.threadKey) location.reload();
  }
  const text = straight(seen.explanation);
  if (!canManage) return notice("", "info", `${text} The owner or an admin can do that.`);
  if (!isNamed(mail, inbox))
    return notice("warn", "info", text, [
      button(`Name ${address} as ${KINDS[seen.kind]}`, press, { kind: "primary" }),
    ]);
  if (mail.answered) return notice("", "info", `This was answered before ${address} was named as a forwarder.`);
  const unproved = `Nothing proves that this came from ${address}. Set up SPF or DKIM for its domain.`;
  return notice("warn", "info", mail.authenticated ? text : unproved, [button("Answer its writers", press)]);
}
