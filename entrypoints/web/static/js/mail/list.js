// The list of threads, which follows the URL, loads more on scroll, and keeps itself up to date.
import { api, inboxPath, readPages } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { coalesced } from "../lib/timing.js";
import { toast, toastError } from "../lib/toasts.js";
import { button, failure, notice, skeleton } from "../lib/widgets.js";
import { onMailbox } from "../shell/events.js";
import { concerns, inbox } from "../shell/inboxes.js";
import { emailOf, isMe, watchPeople } from "../team/people.js";
import { bulkBar } from "./bulk.js";
import { emptyList } from "./empty-list.js";
import { listQuery } from "./filters.js";
import { go, place, urlOf } from "./place.js";
import { row } from "./row.js";

// The most that one bulk request may name.
const MOST_PICKED = 1000;
const WHILE_INDEXING_MS = 2000;
const STILL_INDEXING = "Mail is still being indexed, so this search may miss some. The list fills in by itself.";

export function mailList({ first, openThread }) {
  const path = `${inboxPath(inbox)}/emails`;
  const [bar, rows, foot] = [h("div"), h("ul.rows", { "aria-label": "Threads" }), h(".list-foot")];
  const scroller = h(".list-scroll", rows, foot);
  const picked = new Set();
  let query = listQuery(place());
  let page = first;
  let problem = null;
  let lastAt = -1;
  let lastPicked = null;
  let nextLook = null;
  // The open mail, if its thread has been in this list since it was opened.
  let openedHere = null;

  const grouped = () => query.groupBy !== "message";
  const keyOf = (item) => (grouped() ? item.threadKey : item.id);
  const isOpen = (item) => item.id === place().email || (grouped() && item.threadKey === openThread());

  const refresh = coalesced(async () => {
    const [asked, shown] = [query, page?.items.length ?? 0];
    const wantsMore = (items) => asked === query && items.length < Math.max(shown, page?.items.length ?? 0);
    const fresh = await readPages(path, asked, wantsMore).catch((error) => error);
    if (asked !== query) return;
    if (fresh instanceof Error) problem = fresh;
    else [page, problem] = [fresh, null];
    draw();
  });

  const loadMore = coalesced(async () => {
    const before = page;
    if (!before?.nextCursor) return;
    const next = await api.get(path, { ...query, cursor: before.nextCursor });
    // A cursor is good only for the list that it came with.
    if (page === before) page = { ...before, items: [...before.items, ...next.items], nextCursor: next.nextCursor };
    draw();
  });
  const atEnd = new IntersectionObserver(
    ([{ isIntersecting }]) => isIntersecting && loadMore().catch(toastError),
    { root: scroller, rootMargin: "400px" },
  );

  function pick(keys, on) {
    keys.forEach((key) => (on ? picked.add(key) : picked.delete(key)));
    draw();
  }

  function clear() {
    lastPicked = null;
    pick([...picked], false);
  }

  // The rows in sight are ticked at once, so that a quick next click does not act on fewer.
  async function pickAll() {
    const asked = query;
    pick(page.items.map(keyOf), true);
    if (!page.nextCursor) return;
    const all = await readPages(path, { ...asked, limit: 100 }, (items) => items.length < MOST_PICKED);
    if (asked !== query || !picked.size) return;
    page = all;
    pick(page.items.map(keyOf), true);
    if (page.nextCursor) toast(`The first ${number(page.items.length)} are selected, which is the most at a time`);
  }

  /** A click with Shift does to all rows from the last ticked one what was done to that one. */
  function pickRange(event) {
    const to = [...rows.children].indexOf(event.target.closest(".row"));
    const keys = page.items.map(keyOf);
    const from = keys.indexOf(lastPicked);
    if (!event.shiftKey || from < 0 || to < 0) return;
    event.preventDefault();
    pick(keys.slice(Math.min(from, to), Math.max(from, to) + 1), picked.has(lastPicked));
  }

  function toggle(key) {
    lastPicked = key;
    pick([key], !picked.has(key));
  }

  function drawRow(item) {
    const key = keyOf(item);
    const looks = {
      href: urlOf({ email: item.openMailId ?? item.id, view: "mail" }),
      assignee: emailOf(item.assigneeId),
      grouped: grouped(),
      current: isOpen(item),
      picked: picked.has(key),
    };
    return [key, [item, looks], () => row(item, { ...looks, onPick: () => toggle(key) })];
  }

  function footer() {
    if (!page) return ["wait", problem?.message, () => (problem ? failure(problem, refresh) : skeleton(6))];
    if (!page.items.length && !page.indexing) return ["empty", [query, inbox.address], () => emptyList(place())];
    return page.nextCursor && ["more", 0, () => button("Show more", loadMore, { kind: "quiet" })];
  }

  function draw() {
    const items = page?.items ?? [];
    const chosen = items.filter((item) => picked.has(keyOf(item)));
    const controls = {
      grouped: grouped(),
      allPicked: chosen.length === items.length && (!page?.nextCursor || chosen.length >= MOST_PICKED),
      pickAll: () => pickAll().catch(toastError),
      clear,
    };
    patch(rows, items.map(drawRow));
    patch(bar, [
      chosen.length > 0 && [
        "bar",
        [chosen.map((item) => item.id), controls],
        () => bulkBar(chosen, controls),
      ],
      page?.indexing && ["indexing", 0, () => h(".list-alerts", { role: "status" }, notice("info", "search", STILL_INDEXING))],
    ]);
    clearTimeout(nextLook);
    if (page?.indexing) nextLook = setTimeout(refresh, WHILE_INDEXING_MS);
    patch(foot, [footer()]);
    rows.classList.toggle("picking", chosen.length > 0);
    if (items.some(isOpen)) [lastAt, openedHere] = [items.findIndex(isOpen), place().email];
    else if (openedHere !== place().email) openedHere = null;
    atEnd.disconnect();
    if (page?.nextCursor) atEnd.observe(foot);
  }

  function show(now) {
    if (JSON.stringify(listQuery(now)) !== JSON.stringify(query)) {
      [query, page, problem, lastAt, openedHere] = [listQuery(now), null, null, -1, null];
      picked.clear();
      lastPicked = null;
      scroller.scrollTop = 0;
    }
    if (!page) refresh();
    draw();
  }

  /** When the open row has left the list, the next one has taken its place. */
  function step(by) {
    const items = page?.items ?? [];
    const at = Math.max(0, items.some(isOpen) || by < 0 ? lastAt + by : lastAt);
    if (!items[at]) return;
    go({ email: items[at].id, view: "mail" }, { replace: Boolean(place().email) });
    rows.children[at].scrollIntoView({ block: "nearest" });
  }

  /** Where our own decision has taken the open thread out of Needs you, opens the next that is nobody else's. */
  async function refreshAndMoveOn() {
    const decided = place().email;
    await refresh();
    const { tab, email } = place();
    if (tab !== "needs_you" || email !== decided || openedHere !== decided || page.items.some(isOpen)) return;
    const inTurn = [...page.items.slice(lastAt), ...page.items.slice(0, lastAt).reverse()];
    const next = inTurn.find(({ assigneeId }) => !assigneeId || isMe(assigneeId));
    if (!next) return;
    go({ email: next.openMailId ?? next.id, view: "mail" });
    toast("Next thread opened");
  }

  onMailbox((event) => concerns(event, inbox) && (event.own ? refreshAndMoveOn() : refresh()));
  rows.addEventListener("click", pickRange);
  watchPeople(draw);
  return {
    elements: [bar, scroller],
    show,
    step,
    find: (mailId) => page?.items.find((item) => item.id === mailId),
    pickOpen: () =>
      page?.items.filter(isOpen).forEach((item) => toggle(keyOf(item))),
  };
}
