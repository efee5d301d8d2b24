// Above an open thread: whose it is, who else has it open, and what else its sender has written.
import { api, inboxPath } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { h, icon, patch } from "../lib/dom.js";
import { select } from "../lib/forms.js";
import { coalesced } from "../lib/timing.js";
import { toastError } from "../lib/toasts.js";
import { badge, button, time } from "../lib/widgets.js";
import { urlOf } from "../mail/place.js";
import { onMailbox } from "../shell/events.js";
import { concerns, inbox, mailChanged } from "../shell/inboxes.js";
import { emailOf, everybody, isMe, isTeam, watchPeople } from "./people.js";
import { presence } from "./presence.js";

export function threadBar() {
  const element = h(".thread-bar");
  const company = h("p.company", { role: "status" });
  const stops = [];
  let path, viewers, assigneeId;
  let related = [];

  const refresh = coalesced(async () => {
    const assignment = isTeam() && (await api.get(`${path}/assignment`).catch(() => null));
    if (assignment) assigneeId = assignment.assignee?.id ?? "";
    draw();
  });

  async function assign(personId) {
    await api.post(`${path}/assignment`, { personId: personId || null }).catch(toastError);
    // Drawn anew, so that a choice that failed does not stay on show.
    patch(element, []);
    mailChanged(inbox);
  }

  function assignee() {
    const options = everybody().map(({ id, email }) => [id, isMe(id) ? `${email} (you)` : email]);
    const choice = select("assignee", [["", "Unassigned"], ...options], assigneeId, {
      "aria-label": "Assigned to",
      onchange: ({ target }) => assign(target.value),
    });
    return h(".assignee", choice, !assigneeId && button("Assign to me", () => assign(boot.me.personId), { kind: "quiet" }));
  }

  function draw() {
    const names = viewers.personIds().map(emailOf).filter(Boolean);
    const text = `${names.join(", ")} ${names.length > 1 ? "have" : "has"} this open`;
    patch(company, [names.length > 0 && ["names", text, () => h("span", icon("eye"), text)]]);
    patch(element, [
      isTeam() && assigneeId !== undefined && ["assignee", [assigneeId, everybody()], assignee],
      isTeam() && ["company", 0, () => company],
      related.length > 0 && ["related", related, () => otherThreads(related)],
    ]);
  }

  function start({ threadKey }) {
    path = `${inboxPath(inbox)}/threads/${threadKey}`;
    viewers = presence(path, threadKey, draw);
    const mine = (event) =>
      concerns(event, inbox) && event.type !== "agent_email:unread-count" && (event.threadKey ?? threadKey) === threadKey;
    stops.push(viewers.stop, watchPeople(refresh), onMailbox((event) => mine(event) && refresh()));
    refresh();
    api.get(`${path}/related`).then(({ items }) => {
      related = items;
      draw();
    }, () => {});
  }

  return {
    element,
    show(thread) {
      element.hidden = !thread;
      if (thread && !path) start(thread);
    },
    stop: () => stops.forEach((stop) => stop()),
  };
}

function otherThreads(items) {
  const entry = (item) =>
    h(
      "li",
      h("a", { href: urlOf({ email: item.id, view: "mail" }) }, h("bdi", item.subject || "(no subject)")),
      !item.authenticated && badge("Unverified", "bad"),
      time(item.createdAt),
    );
  const title = items.length > 1 ? "Other threads from this sender" : "Another thread from this sender";
  return h("details.fold.related", h("summary", title), h("ul", items.map(entry)));
}
