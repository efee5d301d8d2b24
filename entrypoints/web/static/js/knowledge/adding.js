// The ways to add knowledge: typing, files, a folder, and a help site.
import { api, queryOf } from "../lib/api.js";
import { dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { button, notice } from "../lib/widgets.js";
import { editArticle, knowledgePath } from "./editor.js";

const KINDS = ".md,.markdown,.mdx,.txt,.text,.rst,.html,.htm,.xhtml,.csv,.tsv,.pdf,.docx";
const HIDDEN = /(^|\/)(\.|~\$|__MACOSX)/;
const MOST_BYTES = 20 * 1024 * 1024;

const nameOf = (file) => file.webkitRelativePath || file.name;
const isKnown = (file) => KINDS.split(",").some((kind) => file.name.toLowerCase().endsWith(kind));

/** `changed` is called after anything was added. */
export function adding(inbox, changed) {
  const report = h(".stack", { role: "status" });

  async function upload(files, leftOut) {
    const counts = { added: 0, updated: 0, unchanged: 0, removed: 0 };
    const problems = [];
    for (const [at, file] of files.entries()) {
      fill(report, h("p.muted", `Reading ${nameOf(file)} (${number(at + 1)} of ${number(files.length)})`));
      try {
        if (file.size > MOST_BYTES) throw new Error("It is larger than 20 MiB.");
        const done = await api.post(`${knowledgePath(inbox)}/files${queryOf({ name: nameOf(file) })}`, file);
        for (const name in counts) counts[name] += done[name];
      } catch (error) {
        problems.push(notice("danger", "alert", `${nameOf(file)} was not added. ${error.message}`));
      }
    }
    const told = Object.entries(counts).map(([name, count]) => `${number(count)} ${name}`);
    const others = leftOut > 0 && ` Left out: ${counted(leftOut, "hidden or unsupported file")}.`;
    fill(report, h("p", `Articles: ${told.join(", ")}.`, others), problems);
    changed();
  }

  function picker(label, isFolder) {
    const chooser = h("input", { type: "file", hidden: true, multiple: true, accept: KINDS, webkitdirectory: isFolder });
    chooser.addEventListener("change", () => {
      const all = [...chooser.files];
      const wanted = isFolder ? all.filter((file) => isKnown(file) && !HIDDEN.test(nameOf(file))) : all;
      chooser.value = "";
      upload(wanted, all.length - wanted.length);
    });
    return [button(label, () => chooser.click(), { glyph: "file" }), chooser];
  }

  const url = () =>
    field(
      "URL",
      input("url", { required: true, inputmode: "url", placeholder: "https://shop.example.com/help/" }),
      "The first page of a help site, or a sitemap. Pages below it are read now, and again every day.",
    );
  const addSite = () =>
    dialog("Add a help site", (close) =>
      form("Add site", (site) => api.post(`${knowledgePath(inbox)}/sites`, site).then(close), url()),
    );
  return [
    h(
      ".actions",
      button("Write an article", () => editArticle(inbox).then(changed), { kind: "primary", glyph: "pen" }),
      picker("Add files", false),
      picker("Add a folder", true),
      button("Add a help site", () => addSite().then(changed), { glyph: "plus" }),
    ),
    h("small", "Files can be Markdown, text, HTML, PDF, docx, or a CSV with the columns Question and Answer."),
    report,
  ];
}
