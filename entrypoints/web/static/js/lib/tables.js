import { api } from "./api.js";
import { h } from "./dom.js";
import { button } from "./widgets.js";

const PAGE_SIZE = 25;

/** Columns are [heading, cell, class]. The heading "Actions" is for screen readers only. */
export function table(columns, items, emptyText) {
  if (!items.length) return h("p.nothing", emptyText);
  const heads = columns.map(([heading, , kind = ""]) =>
    h(`th.${kind}`, { scope: "col" }, h(heading === "Actions" ? "span.unseen" : "span", heading)),
  );
  return h("table", h("thead", h("tr", heads)), h("tbody", rows(columns, items)));
}

export async function pagedTable(path, columns, emptyText, query = {}) {
  let page = await api.get(path, { ...query, limit: PAGE_SIZE });
  const element = table(columns, page.items, emptyText);
  const more = button(
    "Show more",
    async () => {
      page = await api.get(path, { ...query, limit: PAGE_SIZE, cursor: page.nextCursor });
      element.tBodies[0].append(...rows(columns, page.items));
      more.hidden = !page.nextCursor;
    },
    { hidden: !page.nextCursor },
  );
  return [element, more];
}

function rows(columns, items) {
  return items.map((item) =>
    h(
      "tr",
      columns.map(([, cell, kind = ""]) => h(`td.${kind}`, cell(item))),
    ),
  );
}
