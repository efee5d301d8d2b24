// The open thread: its Mail timeline and the agent's panel, side by side or as two views.
import { api, inboxPath, readPages } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h, icon, patch } from "../lib/dom.js";
import { toast } from "../lib/toasts.js";
import { badge, iconButton } from "../lib/widgets.js";
import { inbox, mailChanged } from "../shell/inboxes.js";
import { canManage } from "../team/role.js";
import { threadBar } from "../team/thread-bar.js";
import { agentPanel } from "./agent-panel.js";
import { whatGoes } from "./bulk.js";
import { go, place, urlOf } from "./place.js";
import { readMarks } from "./read-marks.js";
import { timeline } from "./timeline.js";

const ABOVE_PX = 64;
const stands = (reply) => !["rejected", "superseded"].includes(reply.state);

export function reader({ mailId, threadKey, first }) {
  const base = inboxPath(inbox);
  const subject = h("h2.subject", { dir: "auto" });
  const views = h("nav.views", { "aria-label": "View" });
  const panel = agentPanel({ first: first?.talk, selectedId });
  const team = threadBar();
  const mails = timeline({ inbox, mailId, threadKey, first: first?.thread, discuss, onThread });
  const scroller = h(".reader-scroll", { tabindex: 0, role: "region", "aria-label": "Mail" }, team.element, mails.element);
  const tools = h(
    ".actions",
    iconButton("mail", "Mark unread", markUnread),
    canManage && iconButton("trash", "Delete thread", remove),
  );
  const head = h(
    ".pane-head.reader-head",
    iconButton("back", "Back to the list", close, "back"),
    subject,
    tools,
  );
  const element = h(".reader", head, views, scroller, panel.element);
  const marks = readMarks(base, scroller);
  let thread, followsNewest, lastDraftId;

  function onThread(fresh) {
    const opening = !thread;
    thread = fresh;
    panel.show(thread);
    team.show(thread);
    tools.hidden = !thread;
    if (!thread) return;
    subject.textContent = subject.title =
      thread.items.find((mail) => mail.id === mailId).subject || "(no subject)";
    if (opening) followsNewest = thread.items.at(-1).id === mailId;
    reveal(opening);
    showView();
    marks.watch(thread);
  }

  /** Opens at the chosen mail, and later brings a new draft into sight. */
  function reveal(opening) {
    const card = scroller.querySelector(`[data-mail="${CSS.escape(mailId)}"]`);
    if (opening && thread.items[0].id !== mailId) scroller.scrollTop = card.offsetTop - ABOVE_PX;
    const newDraft = drafts().at(-1)?.id !== lastDraftId;
    lastDraftId = drafts().at(-1)?.id;
    if (!opening && newDraft)
      [...scroller.querySelectorAll(".pending_approval")].at(-1)?.scrollIntoView({ block: "nearest" });
  }

  function drafts() {
    return (thread?.items ?? [])
      .flatMap((mail) => mail.replies)
      .filter((reply) => reply.state === "pending_approval");
  }

  // With none, the server takes the newest mail that the agent may see.
  function selectedId() {
    return followsNewest
      ? undefined
      : thread?.items.find((mail) => mail.id === mailId && mail.status === "dispatched")?.id;
  }

  async function markUnread() {
    marks.stop();
    await api.post(`${base}/read`, { ids: [mailId], read: false });
    close();
    mailChanged(inbox);
  }

  async function remove() {
    if (!thread) return;
    const path = `${base}/threads/${thread.threadKey}`;
    const { items } = thread.nextCursor ? await readPages(path, {}, () => true) : thread;
    const text = whatGoes(items.length, items.flatMap((mail) => mail.replies).filter(stands).length);
    if (!(await confirm("Delete this thread?", text, "Delete"))) return;
    await api.delete(path);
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
    const link = (name, label, hasDraft) => {
      const attributes = { href: urlOf({ view: name }), "aria-current": name === view && "page" };
      return [
        name,
        [attributes, hasDraft],
        () => h("a", attributes, icon(name), label, hasDraft && badge("Draft", "warn")),
      ];
    };
    element.dataset.view = view;
    patch(views, [link("mail", "Mail", drafts().length > 0), link("agent", "Agent", false)]);
  }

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
      team.stop();
      marks.stop();
    },
  };
}
