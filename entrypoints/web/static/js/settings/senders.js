import { api, inboxPath } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field, form, unsavedIf } from "../lib/forms.js";
import { toast } from "../lib/toasts.js";
import { actInBulk } from "../mail/bulk.js";
import { inbox, watchInbox } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";
import { editInbox } from "./following.js";
import { forwarders } from "./forwarders.js";

/** What was typed over the list `seen`, with what others have added to it and removed from it since. */
function merged(typed, seen, newer) {
  const [before, after] = [new Set(seen), new Set(newer)];
  const kept = typed.split("\n").filter((line) => after.has(line.trim()) || !before.has(line.trim()));
  const known = new Set([...seen, ...kept.map((line) => line.trim())]);
  return [...newer.filter((entry) => !known.has(entry)), ...kept].join("\n");
}

export function allowlistForm(rows, onSaved) {
  const box = h("textarea.mono", {
    name: "typed",
    rows,
    spellcheck: "false",
    value: inbox.allowlist.join("\n"),
    placeholder: "customer@example.com\nexample.org",
  });
  let seen = inbox.allowlist;
  function show(list) {
    seen = list;
    if (box.value !== list.join("\n")) box.value = list.join("\n");
  }
  // While there is unsaved text the box is left alone, and the two are merged when it is saved.
  watchInbox(() => box.value === seen.join("\n") && show(inbox.allowlist));

  async function save({ typed }) {
    const typedOver = seen;
    const saved = await editInbox({ allowlist: seen }, ({ allowlist }) => ({
      allowlist: [merged(typed, typedOver, allowlist)],
    }));
    if (box.value === typed) show(saved.allowlist);
    onSaved();
    await offerRelease();
  }
  const hint = [
    "One to a line: an address, a domain, or ",
    h("code", "*"),
    " for any verified sender. An empty list trusts nobody.",
  ];
  const element = form("Save senders", save, field("Allowed senders", box, hint));
  unsavedIf(element, () => box.value !== seen.join("\n"));
  return element;
}

async function offerRelease() {
  const reason = "sender_now_allowed";
  const held = (await api.get(`${inboxPath(inbox)}/backlogs`)).items.find(({ cause }) => cause === reason);
  if (held && (await confirm("Release their held mail?", held.summary, "Release", "primary")))
    await actInBulk("release", { reason }, "released");
}

export function senders() {
  const about =
    "The agent sees a mail only if its sender is verified and is on this list. All other mail waits in Quarantine.";
  const allowlist = allowlistForm(10, () => toast("Senders saved"));
  return [card("Who may write to the agent", about, allowlist), forwarders()];
}
