import { boot } from "../lib/boot.js";
import { fill, h, plainClick } from "../lib/dom.js";
import { empty, iconButton } from "../lib/widgets.js";
import { backlogBanners } from "../mail/backlogs.js";
import { filters } from "../mail/filters.js";
import { mailList } from "../mail/list.js";
import { go, NO_FILTERS, place, urlOf, visit, watchPlace } from "../mail/place.js";
import { reader } from "../mail/reader.js";
import { bindShortcuts } from "../mail/shortcuts.js";
import { FOLDERS } from "../shell/folders.js";
import { inbox, watchInbox } from "../shell/inboxes.js";
import { main, menuButton, setTitle, startShell } from "../shell/shell.js";
import { markCurrent } from "../shell/sidebar.js";
import { canManage } from "../team/role.js";

const [heading, alerts, stage] = [h("h1"), backlogBanners(), h(".stage")];
const search = filters();
const list = mailList({ first: boot.list, openThread: () => open?.threadKey() });
let open = null;

const showShortcuts = bindShortcuts([
  ["j", "Next thread", () => list.step(1)],
  ["k", "Previous thread", () => list.step(-1)],
  ["Escape", "Close the thread", () => go({ email: "" })],
  ["/", "Search", search.focus],
  ["a", "Tell the agent", () => open?.discuss()],
  ["m", "Show the mail", () => go({ view: "mail" }, { replace: true })],
  ["x", "Select the open thread", list.pickOpen],
  ["u", "Mark unread", () => open?.markUnread()],
  ...(canManage ? [["#", "Delete the thread", () => open?.remove()]] : []),
  ...Object.entries(FOLDERS).map(([tab, { title }], at) => [
    `${at + 1}`,
    `Go to ${title}`,
    () => go({ tab, email: "", ...NO_FILTERS }),
  ]),
]);

function show(now, carried) {
  const hadFocus = stage.contains(document.activeElement);
  if (open?.mailId !== now.email) {
    open?.stop();
    const first = carried?.thread?.items.some((mail) => mail.id === now.email) ? carried : null;
    const threadKey = (carried?.thread ?? list.find(now.email))?.threadKey;
    open = now.email ? reader({ mailId: now.email, threadKey, first }) : null;
    fill(stage, open?.element ?? nothingOpen());
  }
  open?.showView();
  main.classList.toggle("reading", Boolean(open));
  // Onto the mail and not its buttons, so that a second Enter decides nothing unread.
  if (hadFocus && !stage.contains(document.activeElement))
    (stage.querySelector(".reader-scroll") ?? main).focus({ preventScroll: true });
  heading.textContent = FOLDERS[now.tab].title;
  markCurrent(now.tab);
  search.show(now);
  list.show(now);
  showInbox();
}

function showInbox() {
  const { unread } = inbox.counts;
  setTitle(`${unread ? `(${unread}) ` : ""}${FOLDERS[place().tab].title}`);
}

function nothingOpen() {
  const keys = [
    "Press ",
    h("kbd", "j"),
    " and ",
    h("kbd", "k"),
    " to move through the list, or ",
    h("kbd", "?"),
    " for all shortcuts.",
  ];
  return empty("mail-open", "Choose a thread", keys);
}

// Links within this inbox's mailbox change the URL without loading a page.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/email?']");
  if (!link || !plainClick(event)) return;
  event.preventDefault();
  visit(link.getAttribute("href"));
});

// The second half of a double click must not decide on the thread that the first half opened.
stage.addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest(".reply-foot button, .notice button, .stepping-in button") && event.stopPropagation(),
  { capture: true },
);

const head = h(
  ".pane-head",
  menuButton(),
  heading,
  iconButton("keyboard", "Keyboard shortcuts", showShortcuts, "desktop"),
);
startShell(place().tab);
fill(
  main,
  h("section.list", { "aria-label": "Mail list" }, head, search.element, alerts, list.elements),
  stage,
);
history.replaceState(null, "", urlOf({}));
show(place(), boot);
watchPlace(show);
watchInbox(showInbox);
