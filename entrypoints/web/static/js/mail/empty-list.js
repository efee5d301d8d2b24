import { queryOf } from "../lib/api.js";
import { button, empty, linkButton } from "../lib/widgets.js";
import { FOLDERS } from "../shell/folders.js";
import { inbox } from "../shell/inboxes.js";
import { canManage } from "../team/role.js";
import { isFiltered } from "./filters.js";
import { go, NO_FILTERS } from "./place.js";

const TEXTS = {
  needs_you: ["Nothing needs you", "Drafts, handed-over threads and mail whose answer failed appear here."],
  quarantine: [
    "Nothing is held",
    "Mail from senders who are unverified or not allowed waits here, unseen by the agent.",
  ],
  sent: ["Nothing sent yet", "Threads that the agent has answered appear here."],
};

export function emptyList(now) {
  if (isFiltered(now)) {
    const wider = now.tab !== "all" && button("Search all mail", () => go({ tab: "all" }));
    const clear = button("Clear filters", () => go(NO_FILTERS), { kind: "quiet" });
    return empty(
      "search",
      "No mail matches",
      `Nothing in ${FOLDERS[now.tab].title} fits this search.`,
      wider,
      clear,
    );
  }
  if (TEXTS[now.tab]) return empty(FOLDERS[now.tab].glyph, ...TEXTS[now.tab]);
  const test = canManage && linkButton("Send a test mail", `/start${queryOf({ inbox: inbox.id })}`, "primary");
  return empty("inbox", "No mail yet", `Mail from allowed senders to ${inbox.address} appears here.`, test);
}
