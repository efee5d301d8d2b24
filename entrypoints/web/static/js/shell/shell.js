// What every signed-in page has: the sidebar, which is a drawer on a phone, and live events.
import { fill, h, icon } from "../lib/dom.js";
import { iconButton } from "../lib/widgets.js";
import { route } from "./events.js";
import { inbox, watchInbox } from "./inboxes.js";
import { markCurrent, mountSidebar } from "./sidebar.js";
import { listen } from "./socket.js";
import { forgetUnsent } from "./unsent.js";

export const main = document.getElementById("main");

export function startShell(current) {
  forgetUnsent({ exceptMine: true });
  mountSidebar();
  markCurrent(current);
  const offline = h("p.offline", { hidden: true, role: "status" }, icon("alert"), "Reconnecting…");
  document.body.append(offline);
  listen(route, (connected) => (offline.hidden = connected));
  addEventListener(
    "click",
    ({ target }) => target.closest(".menu, .inbox-card, .sidebar-foot") || showDrawer(false),
  );
  addEventListener("keydown", ({ key }) => key === "Escape" && showDrawer(false));
  // A page that comes back from the browser's cache has missed events, and maybe a sign-out.
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}

export function setTitle(text) {
  document.title = `${text} · Mailward`;
}

/** It counts the mail that waits, since the folders are out of sight wherever it is shown. */
export function menuButton() {
  const element = iconButton("menu", "Menu", () => showDrawer(true), "menu");
  const counter = h("span.count.urgent");
  function draw() {
    const { needsYou = 0, quarantine = 0 } = inbox?.counts ?? {};
    const waiting = needsYou || quarantine;
    counter.textContent = waiting > 99 ? "99+" : waiting;
    counter.hidden = !waiting;
    counter.classList.toggle("held", !needsYou);
    element.ariaDescription = waiting ? `${needsYou ? "Needs you" : "Quarantine"}: ${waiting}` : null;
  }
  draw();
  watchInbox(draw);
  element.append(counter);
  return element;
}

/** A page of cards under a heading. */
export function showPage(title, ...content) {
  setTitle(title);
  fill(main, h(".page", h(".page-head", menuButton(), h("h1", title)), content));
}

export function card(title, text, ...content) {
  return h("section.card", h(".card-head", h("h2", title), text && h("p.muted", text)), content);
}

function showDrawer(shown) {
  document.body.classList.toggle("drawer-open", shown);
  if (shown) document.querySelector("#sidebar a").focus();
}
