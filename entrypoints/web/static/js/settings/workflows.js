import { api } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { liveTable } from "../lib/tables.js";
import { badge, button, iconButton } from "../lib/widgets.js";
import { onSettings } from "../shell/events.js";
import { card } from "../shell/shell.js";
import { editWorkflow, usedBy } from "./workflow-editor.js";
import { showRuns } from "./workflow-runs.js";

export async function workflows() {
  const reload = () => list.refresh();
  const edit = (workflow) => editWorkflow(workflow).then((saved) => saved && reload());

  async function remove({ id, name }) {
    const addresses = await usedBy({ id });
    const text = `Its runs are deleted with it.${addresses && ` Mail to ${addresses} goes to the agent again.`}`;
    if (!(await confirm(`Delete ${name}?`, text, "Delete"))) return;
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
  const list = await liveTable("/api/workflows", columns, "No workflows yet.");
  onSettings("workflows", reload);
  return card("Workflows", about, list.element, h(".actions", add));
}
