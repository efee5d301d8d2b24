// The open thread: its Mail timeline and the agent's panel, side by side or as two views.
import { api, inboxPath } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h, icon } from "../lib/dom.js";
import { toast } from "../lib/toasts.js";
import { iconButton } from "../lib/widgets.js";
import { inbox, mailChanged } from "../shell/inboxes.js";
import { agentPanel } from "./agent-panel.js";
import { go, place, urlOf } from "./place.js";
import { timeline } from "./timeline.js";

export function reader({ mailId, threadKey, first }) {
  const base = inboxPath(inbox);
  const subject = h("h2.subject", { dir: "auto" });
  const views = h("nav.views", { "aria-label": "View" });
  const panel = agentPanel({ first: first?.talk, selectedId });
  const mails = timeline({ inbox, mailId, threadKey, first: first?.thread, discuss, onThread });
  const scroller = h(".reader-scroll", { tabindex: 0, role: "region", "aria-label": "Mail" }, mails.element);
  const tools = h(".actions", iconButton("mail", "Mark unread", markUnread), iconButton("trash", "Delete thread", remove));
  const head = h(".pane-head.reader-head", iconButton("back", "Back to the list", close, "back"), subject, tools);
  const element = h(".reader", head, views, scroller, panel.element);
  const seen = new Set();
  let thread;

  function onThread(fresh) {
    const opening = !thread;
    thread = fresh;
    panel.show(thread);
    tools.hidden = !thread;
    if (!thread) return;
    subject.textContent = subject.title = thread.items.find((mail) => mail.id === mailId).subject || "(no subject)";
    if (opening && thread.items[0].id !== mailId) {
      const card = scroller.querySelector(`[data-mail="${CSS.escape(mailId)}"]`);
      scroller.scrollTop = card.offsetTop - 64;
    }
    markRead();
  }

  // Quarantined mail is never put before the agent, so then the server picks the newest that it may see.
  function selectedId() {
    return thread?.items.find((mail) => mail.id === mailId && mail.status === "dispatched")?.id;
  }

  async function markRead() {
    if (!thread || document.hidden) return;
    const ids = thread.items.filter((mail) => mail.unread && !seen.has(mail.id)).map((mail) => mail.id);
    thread.items.forEach((mail) => seen.add(mail.id));
    if (ids.length) await api.post(`${base}/read`, { ids }).catch(() => ids.forEach((id) => seen.delete(id)));
  }

  async function markUnread() {
    await api.post(`${base}/read`, { ids: [mailId], read: false });
    close();
    mailChanged(inbox);
  }

  async function remove() {
    const text = "Its mail, replies and discussion are deleted for good.";
    if (!thread || !(await confirm("Delete this thread?", text, "Delete"))) return;
    await api.delete(`${base}/threads/${thread.threadKey}`);
    close();
    toast("Thread deleted");
    mailChanged(inbox);
  }

  function close() {
    go({ email: "" });
  }

  function discuss() {
    go({ view: "agent" }, { replace: true });
    panel.focus();
  }

  function showView() {
    const { view } = place();
    const link = (name, glyph, label) => h("a", { href: urlOf({ view: name }), "aria-current": name === view && "page" }, icon(glyph), label);
    element.dataset.view = view;
    fill(views, link("mail", "mail", "Mail"), link("agent", "agent", "Agent"));
  }

  document.addEventListener("visibilitychange", markRead);
  return {
    element,
    mailId,
    threadKey: () => thread?.threadKey ?? threadKey,
    showView,
    discuss,
    markUnread,
    remove,
    stop() {
      mails.stop();
      panel.stop();
      document.removeEventListener("visibilitychange", markRead);
    },
  };
}
