// The URL is the mailbox's state: folder, search, filters, the open mail and its view.
import { queryOf } from "../lib/api.js";
import { FOLDERS } from "../shell/folders.js";
import { inbox } from "../shell/inboxes.js";

const NAMES = ["tab", "inbox", "email", "view", "q", "reason", "assigned", "unread", "hasAttachment", "from", "to"];
const watchers = new Set();

export const NO_FILTERS = { q: "", reason: "", assigned: "", unread: "", hasAttachment: "", from: "", to: "" };

export function place() {
  const query = new URLSearchParams(location.search);
  const found = Object.fromEntries(NAMES.map((name) => [name, query.get(name) ?? ""]));
  const tab = Object.hasOwn(FOLDERS, found.tab) ? found.tab : "inbox";
  return {
    ...found,
    tab,
    inbox: inbox.id,
    email: found.email.toLowerCase(),
    view: found.view === "agent" ? "agent" : "mail",
  };
}

export function urlOf(changes) {
  const next = { ...place(), ...changes };
  return `/email${queryOf({ ...next, view: next.email && next.view })}`;
}

export const go = (changes, options) => visit(urlOf(changes), options);

export function visit(url, { replace = false } = {}) {
  history[replace || url === location.pathname + location.search ? "replaceState" : "pushState"](
    null,
    "",
    url,
  );
  tell();
}

export const watchPlace = (watcher) => watchers.add(watcher);

function tell() {
  watchers.forEach((watcher) => watcher(place()));
}

addEventListener("popstate", tell);
