import { api, readPages } from "./api.js";
import { h, patch } from "./dom.js";
import { coalesced } from "./timing.js";
import { button } from "./widgets.js";

const PAGE_SIZE = 25;

/** Columns are [heading, cell, class]. The heading "Actions" is for screen readers only. */
export function table(columns, items, emptyText) {
  if (!items.length) return h("p.nothing", emptyText);
  return h("table", head(columns), h("tbody", items.map((item) => row(columns, item))));
}

export const pagedTable = async (...about) => (await liveTable(...about)).element;

/** `refresh` reads all the rows shown again. Those that have not changed keep their elements. */
export async function liveTable(path, columns, emptyText, query = {}) {
  const [element, body] = [h(".stack"), h("tbody")];
  let page;
  const read = (count) => readPages(path, { limit: PAGE_SIZE, ...query }, (items) => items.length < count);
  async function add() {
    const shown = page;
    const { items, nextCursor } = await api.get(path, { ...query, limit: PAGE_SIZE, cursor: shown.nextCursor });
    draw({ items: [...shown.items, ...items], nextCursor });
  }
  function draw(fresh) {
    page = fresh;
    patch(body, page.items.map((item, at) => [item.id ?? at, item, () => row(columns, item)]));
    patch(element, [
      page.items.length ? ["table", 0, () => h("table", head(columns), body)] : ["none", 0, () => table(columns, [], emptyText)],
      page.nextCursor && ["more", 0, () => button("Show more", add)],
    ]);
  }
  async function reread() {
    const before = page;
    const fresh = await read(before.items.length).catch(() => before);
    if (page === before) draw(fresh);
  }
  draw(await read(0));
  return { element, refresh: coalesced(reread) };
}

function head(columns) {
  const heads = columns.map(([heading, , kind = ""]) =>
    h(`th.${kind}`, { scope: "col" }, h(heading === "Actions" ? "span.unseen" : "span", heading)),
  );
  return h("thead", h("tr", heads));
}

function row(columns, item) {
  return h(
    "tr",
    columns.map(([, cell, kind = ""]) => h(`td.${kind}`, cell(item))),
  );
}
