// The inbox that the page is about, kept up to date.
import { api, inboxPath, queryOf } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { coalesced } from "../lib/timing.js";
import { announce, onEvent, onMailbox } from "./events.js";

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

const refresh = coalesced(() => api.get(inboxPath(inbox)).then(updateInbox, leaveIfGone));

function leaveIfGone(error) {
  if (error.code !== "resource_not_found") return;
  location.replace(location.pathname.startsWith("/settings") ? "/settings/agents" : "/");
}

async function rename() {
  const { name } = await api.get(`/api/agents/${inbox.agentId}`);
  updateInbox({ name });
}

if (inbox) {
  document.cookie = `mailward_inbox=${inbox.id}; Path=/; Max-Age=31536000; SameSite=Lax`;
  onMailbox((event) => concerns(event, inbox) && refresh());
  onEvent(({ subject }) => subject === "agents" && rename().catch(leaveIfGone));
}
