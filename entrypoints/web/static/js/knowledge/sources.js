// Below a reply: the articles that its writer was given, and a way to make an article of the answer.
import { api, inboxPath } from "../lib/api.js";
import { dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { button } from "../lib/widgets.js";
import { canManage } from "../team/role.js";
import { editArticle, knowledgePath, openArticle } from "./editor.js";

const ADVICE = "This was written to one person: take out their name and details.";
const CHANGED = "It has changed since the reply was written. This is today's text.";

async function readArticle(inbox, id, advice) {
  const { title, text } = await api.get(`${knowledgePath(inbox)}/${id}`);
  await dialog(title, () => [advice && h("p.muted", advice), h("p.prose", { dir: "auto" }, text)], "wide");
}

const open = canManage ? openArticle : readArticle;

export function sources(reply, inbox) {
  const list = h("div");
  const source = ({ articleId, title, deleted, changed }) =>
    h(
      "li",
      deleted ? `${title} (deleted)` : button(title, () => open(inbox, articleId, changed && CHANGED), { kind: "quiet" }),
      changed && " (changed since)",
    );
  const show = ({ items }) =>
    items.length > 0 &&
    fill(
      list,
      h("details.fold", h("summary", `Given ${counted(items.length, "article")}`), h("ul", items.map(source))),
    );
  api
    .get(`${inboxPath(inbox)}/replies/${reply.id}/sources`)
    .then(show, () => fill(list, h("small", "Its sources could not be loaded.")));
  const start = () => editArticle(inbox, { title: reply.subject.replace(/^re:\s*/i, ""), text: reply.text }, ADVICE);
  return h(".reply-sources", list, canManage && button("Start an article", start, { kind: "quiet", glyph: "pen" }));
}
