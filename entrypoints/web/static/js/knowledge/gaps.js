import { api, queryOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number, straight } from "../lib/format.js";
import { table } from "../lib/tables.js";
import { button } from "../lib/widgets.js";
import { editArticle, knowledgePath } from "./editor.js";

const ADVICE = "A sender wrote this title: take out anything personal.";

export async function gaps(inbox, changed) {
  const path = `${knowledgePath(inbox)}/gaps`;
  const dismiss = (gap) => api.post(`${path}/dismiss`, { inboundIds: gap.mails.map((mail) => mail.inboundId) });
  const link = ({ inboundId, question }) =>
    h("a", { href: `/email${queryOf({ inbox: inbox.id, email: inboundId })}`, dir: "auto" }, straight(question));
  const questions = ({ mails: [first, ...others] }) => [
    link(first),
    others.length > 0 &&
      h(
        "details.fold",
        h("summary", `${number(others.length)} more like it`),
        others.map((mail) => h("p", link(mail))),
      ),
  ];
  async function answer(gap) {
    if (await editArticle(inbox, { title: gap.question.slice(0, 300) }, ADVICE)) await changed();
  }
  const actions = (gap) =>
    h(
      ".actions.end",
      button("Write an answer", () => answer(gap)),
      button("Dismiss", () => dismiss(gap).then(changed), { kind: "quiet" }),
    );
  const columns = [
    ["Question", questions],
    ["Actions", actions, "end"],
  ];
  return table(columns, (await api.get(path)).items, "No question has gone without an article.");
}
