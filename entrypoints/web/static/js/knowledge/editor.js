// The one form in which an article is written. Nothing is saved until its owner has seen it here.
import { api, inboxPath } from "../lib/api.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { saveEdit } from "../lib/edits.js";
import { field, form, input } from "../lib/forms.js";
import { toast } from "../lib/toasts.js";

export const PUBLIC = "Any sender may learn what an article says, so keep private things out.";
export const knowledgePath = (inbox) => `${inboxPath(inbox)}/knowledge`;

const OVERWRITTEN = {
  file: "Adding its file again replaces your changes.",
  site: "Your changes last until its page changes.",
};

/** Without an id it is a new article. Resolves with the saved one, or with nothing. */
export async function editArticle(inbox, article = {}, advice = "") {
  const { id, title = "", text = "", origin } = article;
  const path = knowledgePath(inbox);
  const save = (values) =>
    id ? saveEdit(`${path}/${id}`, article, values, { compared: ["updatedAt"] }) : add(path, values);
  const controls = [
    input("title", { value: title, required: true, maxlength: 300 }),
    h("textarea", { name: "text", rows: 14, required: true, dir: "auto", value: text }),
  ];
  const fields = [
    field("Title", controls[0]),
    field("Text", controls[1], [PUBLIC, advice, OVERWRITTEN[origin]].filter(Boolean).join(" ")),
  ];
  const content = (close) =>
    form(
      "Save article",
      async (values) => {
        close(await save(values));
        toast("Article saved");
      },
      fields,
    );
  return dialog(id ? "Edit article" : "New article", content, "wide");
}

async function add(path, values) {
  try {
    return await api.post(path, { ...values, ask: true });
  } catch (error) {
    const { articleId } = error.details ?? {};
    if (!articleId) throw error;
    if (await confirm("Replace the article?", `${error.message} Its text would be lost.`, "Replace"))
      return api.patch(`${path}/${articleId}`, values);
    throw new Error(`${error.message} Choose another title to keep both.`);
  }
}

export const openArticle = async (inbox, id, advice) =>
  editArticle(inbox, await api.get(`${knowledgePath(inbox)}/${id}`), advice);
