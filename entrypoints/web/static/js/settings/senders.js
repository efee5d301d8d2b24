import { api, inboxPath } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field, form } from "../lib/forms.js";
import { toast } from "../lib/toasts.js";
import { actInBulk } from "../mail/bulk.js";
import { changeInbox, inbox } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";
import { forwarders } from "./forwarders.js";

export function allowlistForm(rows, onSaved) {
  const box = h("textarea.mono", {
    name: "typed",
    rows,
    spellcheck: "false",
    value: inbox.allowlist.join("\n"),
    placeholder: "customer@example.com\nexample.org",
  });
  async function save({ typed }) {
    await changeInbox({ allowlist: [typed] });
    box.value = inbox.allowlist.join("\n");
    onSaved();
    await offerRelease();
  }
  const hint = [
    "One to a line: an address, a domain, or ",
    h("code", "*"),
    " for any verified sender. An empty list trusts nobody.",
  ];
  return form("Save senders", save, field("Allowed senders", box, hint));
}

async function offerRelease() {
  const reason = "sender_now_allowed";
  const held = (await api.get(`${inboxPath(inbox)}/backlogs`)).items.find(({ cause }) => cause === reason);
  if (held && (await confirm("Release their held mail?", held.summary, "Release", "primary")))
    await actInBulk("release", { reason }, "released");
}

export function senders(reload) {
  const about =
    "The agent sees a mail only if its sender is verified and is on this list. All other mail waits in Quarantine.";
  const allowlist = allowlistForm(10, () => toast("Senders saved"));
  return [card("Who may write to the agent", about, allowlist), forwarders(reload)];
}
