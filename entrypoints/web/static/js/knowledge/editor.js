// The one form in which an article is written. Nothing is saved until its owner has seen it here.
import { api, inboxPath } from "../lib/api.js";
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field, form, input } from "../lib/forms.js";
import { toast } from "../lib/toasts.js";

export const PUBLIC = "Any sender may learn what an article says, so keep private things out.";
export const knowledgePath = (inbox) => `${inboxPath(inbox)}/knowledge`;

const OVERWRITTEN = {
  file: "Adding its file again replaces your changes.",
  site: "Your changes last until its page changes.",
};

/** Without an id it is a new article. Resolves with the saved one, or with nothing. */
export function editArticle(inbox, { id, title = "", text = "", origin } = {}, advice = "") {
  const path = knowledgePath(inbox);
  const save = (values) => (id ? api.patch(`${path}/${id}`, values) : api.post(path, values));
  const fields = [
    field(
      "Title",
      input("title", { value: title, required: true, maxlength: 300 }),
      !id && "It replaces a typed article with the same title.",
    ),
    field(
      "Text",
      h("textarea", { name: "text", rows: 14, required: true, dir: "auto", value: text }),
      [PUBLIC, advice, OVERWRITTEN[origin]].filter(Boolean).join(" "),
    ),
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

export const openArticle = async (inbox, id) =>
  editArticle(inbox, await api.get(`${knowledgePath(inbox)}/${id}`));
