import { api } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted, words } from "../lib/format.js";
import { liveTable } from "../lib/tables.js";
import { badge, button, iconButton } from "../lib/widgets.js";
import { onSettings } from "../shell/events.js";
import { card } from "../shell/shell.js";
import { editWorkflow, usedBy } from "./workflow-editor.js";
import { showRuns } from "./workflow-runs.js";

function failures({ failingRuns, failedRuns }) {
  const parts = [
    failingRuns && `${counted(failingRuns, "run")} failing`,
    failedRuns && `${counted(failedRuns, "run")} failed in 7 days`,
  ];
  return parts.filter(Boolean).join(", ");
}

function stateBadge({ active, failingRuns, failedRuns }) {
  if (!active) return badge("Off");
  if (failingRuns) return badge("Failing", "bad");
  return failedRuns ? badge("Has failures", "warn") : badge("Active", "good");
}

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
      (each) => [
        h("strong", each.name),
        h("small", each.steps.map((step) => words(step.type)).join(" → ")),
        failures(each) && button(failures(each), () => void showRuns(each), { kind: "link" }),
      ],
    ],
    ["State", stateBadge],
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
