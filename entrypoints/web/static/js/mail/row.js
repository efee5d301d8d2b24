import { h, icon } from "../lib/dom.js";
import { senderName } from "../lib/format.js";
import { avatar, badge, time } from "../lib/widgets.js";
import { reasonOf } from "./reasons.js";

export function row(item, { href, assignee, grouped, current, picked, onPick }) {
  // Anybody can choose a name, so held and unverified mail is listed by its address.
  const released = item.status === "dispatched";
  const unverified = released && !item.authenticated;
  const name = senderName(released && !unverified ? item.from : { address: item.from.address });
  const unread = grouped ? item.unreadCount > 0 : item.unread;
  const total = grouped ? item.inboundCount + item.replyCount : 1;
  const subject = item.subject ? marked(item.subject, item.subjectHighlights) : "(no subject)";
  const snippet = h("bdi.row-snippet", marked(item.snippet, item.snippetHighlights));
  const pick = h("input", {
    type: "checkbox",
    checked: picked,
    "aria-label": `Select: ${item.subject || name}`,
    onchange: onPick,
  });
  const link = h(
    "a",
    { href, "aria-current": current && "true" },
    h(
      "span.row-line",
      unread && h("span.unseen", "Unread: "),
      h("bdi.row-sender", name),
      total > 1 && h("span.row-total", total),
      h("span.spacer"),
      item.attachmentCount > 0 && [icon("clip"), h("span.unseen", "Has attachments")],
      time(item.repliedAt ?? item.createdAt),
    ),
    h("span.row-line", h("bdi.row-subject", subject), h("span.spacer"), assignee && owned(assignee), state(item)),
    unverified ? h("span.row-line", badge("Unverified", "bad"), snippet) : snippet,
  );
  return h(
    unread ? "li.row.unread" : "li.row",
    h("label.row-pick", avatar(name, item.from.address), pick),
    link,
  );
}

function owned(email) {
  return h("span.row-assignee", { title: `Assigned to ${email}` }, h("span.unseen", "Assigned to "), email.split("@")[0]);
}

function state(item) {
  if (!item.reason) return item.answered && h("span.replied", icon("reply"), "Replied");
  const { label, tone } = reasonOf(item);
  return badge(label, tone);
}

// The server counts code points.
function marked(text, highlights) {
  const letters = [...text];
  const part = (start, end) => letters.slice(start, end).join("");
  const pieces = highlights.map(({ start, end }, at) => [
    part(highlights[at - 1]?.end ?? 0, start),
    h("mark", part(start, end)),
  ]);
  return [pieces, part(highlights.at(-1)?.end ?? 0)];
}
