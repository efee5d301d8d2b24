import { adding } from "../knowledge/adding.js";
import { PUBLIC, knowledgePath, openArticle } from "../knowledge/editor.js";
import { gaps } from "../knowledge/gaps.js";
import { api } from "../lib/api.js";
import { fill, h, patch } from "../lib/dom.js";
import { counted, fullTime, number } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { pagedTable, table } from "../lib/tables.js";
import { coalesced, debounced } from "../lib/timing.js";
import { badge, button, failure, notice } from "../lib/widgets.js";
import { removeButton } from "../settings/removal.js";
import { inbox } from "../shell/inboxes.js";
import { card, showPage, startShell } from "../shell/shell.js";

const POLL_MS = 1_500;

const [status, sites, open, articles] = [h(".stack", { role: "status" }), h(".stack"), h(".stack"), h(".stack")];
const filter = input("title", { type: "search", "aria-label": "Filter by title", placeholder: "Filter by title" });
const path = inbox && knowledgePath(inbox);
const pollSoon = debounced(() => watch(), POLL_MS);
let wasBusy = false;

/** Draws into a container, or says there why it cannot. */
function drawing(container, draw) {
  const redraw = coalesced(() =>
    draw().then(
      (content) => fill(container, content),
      (error) => fill(container, failure(error, redraw)),
    ),
  );
  return redraw;
}

const drawGaps = drawing(open, () => gaps(inbox, changed));
const drawArticles = drawing(articles, () => {
  const about = (article) => [
    h("span", { dir: "auto" }, article.title),
    " ",
    article.state !== "ready" && badge("Indexing"),
    h("small", article.source ?? article.preview),
  ];
  const actions = ({ id, title }) =>
    h(
      ".actions.end",
      button("Edit", () => openArticle(inbox, id).then((saved) => saved && changed())),
      removeButton("Delete", title, "The agent can no longer answer from it.", `${path}/${id}`, changed),
    );
  const columns = [
    ["Article", about],
    ["Actions", actions, "end"],
  ];
  const title = filter.value.trim();
  return pagedTable(path, columns, title ? "No title has these words." : "No articles yet.", { title });
});

async function changed() {
  // First, so that indexing which ends while the lists load is noticed.
  await watch();
  await Promise.all([drawArticles(), drawGaps()]);
}

/** Follows the indexing and the reading of sites, for as long as either goes on. */
async function watch() {
  let busy = true;
  try {
    const [progress, { items }] = await Promise.all([api.get(`${path}/status`), api.get(`${path}/sites`)]);
    busy = progress.indexing > 0 || items.some((site) => ["waiting", "reading"].includes(site.state));
    patch(status, [["status", progress, () => h(".stack", standing(progress))]]);
    patch(sites, [items.length > 0 && ["sites", items, () => card("Help sites", null, siteTable(items))]]);
    if (wasBusy && !busy) await Promise.all([drawArticles(), drawGaps()]);
  } catch (error) {
    patch(status, [["failure", error.message, () => notice("danger", "alert", error.message)]]);
  }
  if ((wasBusy = busy)) pollSoon();
}

function standing({ articles: count, indexing, wordsOnly }) {
  return [
    h("p.muted", counted(count, "article"), indexing > 0 && `, ${number(indexing)} still being indexed`),
    wordsOnly &&
      notice("warning", "alert", `Words alone are searched, so a question in other words finds nothing. ${wordsOnly}`),
  ];
}

function siteTable(items) {
  const told = (site) =>
    ({
      waiting: "Waiting to be read.",
      reading: `Reading: ${number(site.pagesRead)} of ${counted(site.pagesFound, "page")} found so far.`,
      read: `Read ${counted(site.pagesRead, "page")}. Next: ${fullTime(site.dueAt)}.`,
      failed: `It could not be read. Next try: ${fullTime(site.dueAt)}.`,
    })[site.state];
  const actions = ({ id, url, state }) =>
    h(
      ".actions.end",
      ["read", "failed"].includes(state) && button("Read again", () => api.post(`${path}/sites`, { url }).then(watch)),
      removeButton("Delete", url, "Its articles are deleted with it.", `${path}/sites/${id}`, changed),
    );
  return table(
    [
      ["Site", (site) => [site.url, h("small", told(site)), site.detail && h("small", site.detail)]],
      ["Actions", actions, "end"],
    ],
    items,
  );
}

function search() {
  const results = h(".stack", { role: "status" });
  const passage = (each) => h("div", h("h3", each.title), h("p.prose.muted", { dir: "auto" }, each.passage));
  async function find(query) {
    const { items } = await api.get(`${path}/search`, query);
    fill(results, items.length ? items.map(passage) : h("p.nothing", "Nothing was found."));
  }
  return [form("Search", find, field("A customer's question", input("q", { required: true, maxlength: 500 }))), results];
}

if (inbox) {
  startShell("knowledge");
  filter.addEventListener("input", debounced(drawArticles, 250));
  showPage(
    "Knowledge",
    card("What the agent answers from", PUBLIC, adding(inbox, changed), status),
    sites,
    card("Try a search", "You see what the agent would be given.", search()),
    card("Gaps", "Questions that found no good article, the most asked first.", open),
    card("Articles", null, filter, articles),
  );
  changed();
} else location.replace("/start");
