// The ways to add knowledge: typing, files, a folder, and a help site.
import { api, queryOf } from "../lib/api.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { button, notice } from "../lib/widgets.js";
import { editArticle, knowledgePath } from "./editor.js";

const KINDS = ".md,.markdown,.mdx,.txt,.text,.rst,.html,.htm,.xhtml,.csv,.tsv,.pdf,.docx";
const HIDDEN = /(^|\/)(\.|~\$|__MACOSX)/;
const MOST_BYTES = 20 * 1024 * 1024;

const nameOf = (file) => file.webkitRelativePath || file.name;
const notAdded = (file, cause) => notice("danger", "alert", `${nameOf(file)} was not added. ${cause}`);
const isKnown = (file) => KINDS.split(",").some((kind) => file.name.toLowerCase().endsWith(kind));

/** `changed` is called after anything was added. */
export function adding(inbox, changed) {
  const report = h(".stack", { role: "status" });

  /** It asks first, since a browser cannot tell two folders of one name apart. Gives what to tell. */
  async function removeMissing(names) {
    const [path, folder] = [`${knowledgePath(inbox)}/files`, names[0].split("/")[0]];
    const told = [];
    try {
      const missing = (await api.post(`${path}/missing`, { folder, names })).items.map(({ name }) => name);
      if (missing.length === 0) return told;
      const listed = missing.map((name) => [name, h("br")]);
      if (!(await confirm(`Remove the articles of files that are no longer in ${folder}?`, listed, "Remove")))
        return [notice("warning", "alert", `Kept, though no longer in the folder: ${missing.join(", ")}.`)];
      for (const name of missing) {
        await api.delete(`${path}${queryOf({ name })}`);
        told.push(h("p", `Removed, since it has left its folder: ${name}`));
      }
    } catch (error) {
      told.push(notice("danger", "alert", `Files that have left the folder were not removed. ${error.message}`));
    }
    return told;
  }

  async function upload(files, leftOut, notices) {
    const counts = { added: 0, updated: 0, unchanged: 0, removed: 0 };
    const clashes = [];
    let skipped = 0;
    async function send(chosen, ask) {
      for (const [at, file] of chosen.entries()) {
        const name = nameOf(file);
        fill(report, h("p.muted", `Reading ${name} (${number(at + 1)} of ${number(chosen.length)})`));
        try {
          if (file.size > MOST_BYTES) throw new Error("It is larger than 20 MiB.");
          const done = await api.post(`${knowledgePath(inbox)}/files${queryOf({ name, ask })}`, file);
          for (const what in counts) counts[what] += done[what];
          skipped += done.skipped;
          notices.push(...done.notes.map((note) => notice("warning", "alert", `${name}: ${note}`)));
        } catch (error) {
          if (ask && error.code === "resource_conflict") clashes.push({ file, cause: error.message });
          else notices.push(notAdded(file, error.message));
        }
      }
    }
    await send(files, true);
    // One question for all, since a folder may have hundreds of changed files.
    if (clashes.length > 0) {
      const losses = clashes.map(({ file, cause }) => [`${nameOf(file)}: ${cause}`, h("br")]);
      if (await confirm("Replace what is there?", losses, "Replace"))
        await send(clashes.map(({ file }) => file), false);
      else notices.push(...clashes.map(({ file, cause }) => notAdded(file, cause)));
    }
    const told = Object.entries(counts).map(([name, count]) => `${number(count)} ${name}`);
    const rows = skipped > 0 && ` Left out: ${counted(skipped, "row")} with no answer.`;
    const others =
      leftOut > 0 && ` Left out: ${counted(leftOut, "hidden or unsupported file")}. Save a spreadsheet as CSV to add it.`;
    fill(report, h("p", `Articles: ${told.join(", ")}.`, rows, others), notices);
    changed();
  }

  function picker(label, isFolder) {
    const chooser = h("input", { type: "file", hidden: true, multiple: true, accept: KINDS, webkitdirectory: isFolder });
    chooser.addEventListener("change", async () => {
      const all = [...chooser.files];
      const wanted = isFolder ? all.filter((file) => isKnown(file) && !HIDDEN.test(nameOf(file))) : all;
      chooser.value = "";
      const removals = isFolder && wanted.length > 0 ? await removeMissing(all.filter(isKnown).map(nameOf)) : [];
      upload(wanted, all.length - wanted.length, removals);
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
