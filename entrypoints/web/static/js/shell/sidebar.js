import { api, queryOf } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { h, icon, patch } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { select } from "../lib/forms.js";
import { badge, copyButton, iconButton } from "../lib/widgets.js";
import { mayOpen } from "../team/role.js";
import { chatStore } from "./chat-store.js";
import { FOLDERS } from "./folders.js";
import { inbox, settingsUrl, watchInbox } from "./inboxes.js";
import { forgetUnsent } from "./unsent.js";

const card = h("div");
const folders = h("nav.nav", { "aria-label": "Folders" });
const places = h("nav.nav", { "aria-label": "Pages" });
let current;

export function markCurrent(name) {
  current = name;
  draw();
}

export function mountSidebar() {
  const account = h("a.account", { href: "/account", title: `Your sign-in: ${boot.me.email}` }, boot.me.email);
  const foot = h(
    ".sidebar-foot",
    account,
    iconButton("theme", "Switch theme", switchTheme),
    iconButton("leave", "Sign out", signOut),
  );
  document.getElementById("sidebar").append(card, folders, places, h(".spacer"), foot);
  watchInbox(draw);
  chatStore.watch(draw);
}

function draw() {
  patch(card, [inbox && ["card", [inbox.name, published(), inbox.paused], inboxCard]]);
  patch(
    folders,
    inbox ? Object.entries(FOLDERS).map(folder) : [entry("start", "Get started", "agent", "/start")],
  );
  patch(places, [
    inbox && entry("report", "Report", "trend", `/report${queryOf({ inbox: inbox.id })}`),
    entry("alerts", "Alerts", "bell", "/alerts"),
    inbox && entry("knowledge", "Knowledge", "file", `/knowledge${queryOf({ inbox: inbox.id })}`),
    entry("chat", "Chat", "chat", "/chat", chatStore.unread),
    entry("spending", "Spending", "chart", "/spending"),
    entry("settings", "Settings", "settings", settingsUrl(inbox ? "address" : "agents")),
  ]);
}

function folder([tab, { title, glyph, count, urgent }]) {
  return entry(tab, title, glyph, `/email${queryOf({ tab, inbox: inbox.id })}`, inbox.counts[count], urgent);
}

function entry(name, title, glyph, href, count, urgent) {
  if (!mayOpen(href)) return null;
  const attributes = { href, "aria-current": name === current && "page" };
  const counter = count > 0 && h(urgent ? "span.count.urgent" : "span.count", number(count));
  return [name, [attributes, count], () => h("a", attributes, icon(glyph), h("span", title), " ", counter)];
}

/** An inbox that has been given support@ is known by that. */
function published() {
  return inbox.aliases?.[0] ?? inbox.address;
}

function inboxCard() {
  const names = Map.groupBy(boot.inboxes, ({ name }) => name);
  const label = ({ name, address }) => (names.get(name).length > 1 ? `${name} (${address.split("@")[0]})` : name);
  const options = boot.inboxes.map((each) => [each.id, label(each)]);
  const [localPart, domain] = published().split("@");
  const onchange = ({ target }) => location.assign(location.pathname + queryOf({ inbox: target.value }));
  const name =
    options.length > 1
      ? select("inbox", options, inbox.id, { "aria-label": "Inbox", onchange })
      : h("strong", inbox.name);
  return h(
    ".inbox-card",
    h(".inbox-name", name, inbox.paused && badge("Paused", "warn")),
    h(
      ".inbox-address",
      h("span", localPart, h("wbr"), `@${domain}`),
      copyButton(published(), "the inbox's address"),
    ),
  );
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const root = document.documentElement.dataset;
  const other = (root.theme || system) === "dark" ? "light" : "dark";
  root.theme = other === system ? "" : other;
  document.cookie = `mailward_theme=${root.theme}; Path=/; Max-Age=31536000; SameSite=Lax`;
}

async function signOut() {
  // First, since another request may find the session ended and leave the page before this one is answered.
  forgetUnsent();
  await api.post("/signout");
  location.assign("/signin");
}
