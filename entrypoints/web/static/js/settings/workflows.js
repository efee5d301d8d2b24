import { api } from "../lib/api.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { fullTime, words } from "../lib/format.js";
import { pagedTable } from "../lib/tables.js";
import { badge, button, iconButton, loaded } from "../lib/widgets.js";
import { card } from "../shell/shell.js";
import { editWorkflow } from "./workflow-editor.js";

const TONES = { running: "info", succeeded: "good", failed: "bad", skipped: "warn" };

export async function workflows(reload) {
  const edit = (workflow) => editWorkflow(workflow).then((saved) => saved && reload());

  async function remove({ id, name }) {
    if (!(await confirm(`Delete ${name}?`, "Inboxes that use it go back to their agent.", "Delete"))) return;
    await api.delete(`/api/workflows/${id}`);
    await reload();
  }
  const columns = [
    [
      "Workflow",
      ({ name, steps }) => [h("strong", name), h("small", steps.map((step) => words(step.type)).join(" → "))],
    ],
    ["State", ({ active }) => (active ? badge("Active", "good") : badge("Off"))],
    [
      "Actions",
      (each) => [
        iconButton("clock", `Runs of ${each.name}`, () => showRuns(each)),
        iconButton("pen", `Edit ${each.name}`, () => edit(each)),
        iconButton("trash", `Delete ${each.name}`, () => remove(each)),
      ],
      "end",
    ],
  ];
  const about =
    "Steps that run in order: conditions, webhooks and the agent. One can take an inbox's mail (see Behaviour), or start when mail is quarantined or released.";
  const add = button("New workflow", () => edit(), { kind: "primary", glyph: "plus" });
  return card(
    "Workflows",
    about,
    await pagedTable("/api/workflows", columns, "No workflows yet."),
    h(".actions", add),
  );
}

function showRuns({ id, name }) {
  const columns = [
    ["Started", (run) => [fullTime(run.createdAt), h("small", run.payload.subject ?? run.payload.source)]],
    ["Steps", (run) => run.results.map(({ detail }, at) => h("small", `${at + 1}. ${detail}`))],
    ["State", (run) => badge(words(run.state), TONES[run.state]), "end"],
  ];
  return dialog(
    `Runs of ${name}`,
    () => loaded(() => pagedTable(`/api/workflows/${id}/runs`, columns, "It has not run yet.")),
    "wide",
  );
}
