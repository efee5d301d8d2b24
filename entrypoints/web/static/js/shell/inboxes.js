// The inbox that the page is about, kept up to date.
import { api, inboxPath, queryOf } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { coalesced } from "../lib/timing.js";
import { linkButton } from "../lib/widgets.js";
import { announce, onEvent, onMailbox } from "./events.js";
import { unsentHere } from "./unsent.js";

export const inbox = boot.inboxes.find((each) => each.id === boot.inboxId);

const watchers = new Set();

export const watchInbox = (watcher) => watchers.add(watcher);
export const concerns = (event, { id }) => !event.inboxId || event.inboxId === id;
export const settingsUrl = (section, { id } = inbox ?? {}) => `/settings/${section}${queryOf({ inbox: id })}`;

export function updateInbox(fresh) {
  Object.assign(inbox, fresh);
  watchers.forEach((watcher) => watcher());
}

export async function changeInbox(changes) {
  updateInbox(await api.patch(inboxPath(inbox), changes));
}

/** After an action of our own, so that the page is right even while the socket is down. */
export function mailChanged({ id }) {
  announce({ type: "agent_email:changed", inboxId: id, own: true });
}

const refresh = coalesced(() => api.get(inboxPath(inbox)).then(updateInbox, tellIfGone));

let isGone = false;

/** The page stays, so that nobody takes another agent's mail for this one's, or loses what they typed. */
function tellIfGone(error) {
  if (error.code !== "resource_not_found" || isGone) return;
  isGone = true;
  if (location.pathname === "/settings/agents") return location.replace(location.pathname);
  const notes = unsentHere().map((text) => h("p.theirs", { tabindex: 0, dir: "auto" }, text));
  dialog(`The inbox of ${inbox.name} was deleted`, () => [
    h("p.muted", `That was done in another tab, or by another person. ${inbox.address} takes no more mail.`),
    notes.length > 0 && h(".field", h("strong", "You had not sent this yet. Copy it if you need it."), notes),
    h(".actions.end", linkButton("Go on", "/", "primary")),
  ]);
}

async function rename() {
  const { name } = await api.get(`/api/agents/${inbox.agentId}`);
  updateInbox({ name });
}

if (inbox) {
  document.cookie = `mailward_inbox=${inbox.id}; Path=/; Max-Age=31536000; SameSite=Lax`;
  onMailbox((event) => concerns(event, inbox) && refresh());
  onEvent(({ subject }) => subject === "agents" && rename().catch(tellIfGone));
}
