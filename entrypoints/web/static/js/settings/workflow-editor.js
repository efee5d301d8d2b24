import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { saveEdit } from "../lib/edits.js";
import { words } from "../lib/format.js";
import { field, form, input, select, tick } from "../lib/forms.js";
import { fieldName } from "../lib/refusals.js";
import { button, iconButton, secret } from "../lib/widgets.js";

const TRIGGERS = {
  "email.quarantined": "Start when mail is quarantined",
  "email.released": "Start when mail is released",
  "email.needs_owner": "Start when mail needs a person",
};
const NEGATIONS = { not_equals: "Does not equal", not_contains: "Does not contain" };
const worded = (codes) => codes.map((code) => [code, NEGATIONS[code] ?? fieldName(code)]);

const OTHERWISE = [
  ["person", "Put the mail in Needs you"],
  ["close", "Close the mail without an answer"],
];

const STEP_FIELDS = {
  condition: (step) => [
    h(".side-by-side", [
      field("Go on if", select("field", worded(boot.conditions.fields), step.field)),
      field("Test", select("operator", worded(boot.conditions.operators), step.operator ?? "contains")),
      field("Value", input("value", { value: step.value, maxlength: 1000 })),
    ]),
    field(
      "If not, stop and",
      select("otherwise", OTHERWISE, step.otherwise ?? "person"),
      "This is for an inbox's mail that no agent step above has seen. A trigger's run just stops.",
    ),
  ],
  agent: (step) =>
    field(
      "Instructions for this step",
      h("textarea", { name: "instructions", rows: 2, value: step.instructions }),
    ),
  webhook: (step) => field("URL", input("url", { type: "url", required: true, value: step.url })),
};

/** Resolves with the saved workflow, if it was saved. */
export function editWorkflow(workflow = { active: true, triggers: [], steps: [{ type: "agent" }] }) {
  const steps = h("ol.steps", workflow.steps.map(stepItem));
  const adders = Object.keys(STEP_FIELDS).map((type) =>
    button(words(type), () => steps.append(stepItem({ type })), {
      glyph: "plus",
      "aria-label": `Add a step: ${type}`,
    }),
  );

  async function save(values) {
    const triggers = Object.keys(TRIGGERS).filter((name) => values[name]);
    const body = {
      name: values.name,
      active: Boolean(values.active),
      triggers,
      steps: [...steps.children].map(readStep),
    };
    if (!workflow.id) return api.post("/api/workflows", body);
    if (workflow.active && !body.active && !(await maySwitchOff(workflow))) return undefined;
    return saveEdit(`/api/workflows/${workflow.id}`, workflow, body);
  }
  const fields = [
    field("Name", input("name", { value: workflow.name, required: true, maxlength: 100 })),
    steps,
    h(".actions", adders),
    h(
      ".field",
      Object.entries(TRIGGERS).map(([name, label]) =>
        tick(label, { name, checked: workflow.triggers.includes(name) }),
      ),
      tick("Active", { name: "active", checked: workflow.active }),
    ),
    workflow.secret && secret(workflow.secret),
  ];
  return dialog(
    workflow.id ? "Edit workflow" : "New workflow",
    (close) => form("Save workflow", (values) => save(values).then((saved) => saved && close(saved)), fields),
    "wide",
  );
}

/** The addresses of the inboxes whose mail goes to it, as a list in words. */
export async function usedBy({ id }) {
  const { items } = await api.get("/api/email-inboxes");
  return new Intl.ListFormat("en").format(items.filter((each) => each.workflowId === id).map((each) => each.address));
}

async function maySwitchOff(workflow) {
  const addresses = await usedBy(workflow);
  const text = `Mail to ${addresses} goes to this workflow. While it is off, that mail gets no answer and waits in Needs you. To have the agent answer it, change Delivery under Behaviour.`;
  return !addresses || confirm(`Switch off ${workflow.name}?`, text, "Switch it off");
}

function stepItem(step) {
  const tools = [
    iconButton("up", "Move up", () => item.previousElementSibling?.before(item)),
    iconButton("down", "Move down", () => item.nextElementSibling?.after(item)),
    iconButton("trash", "Remove step", () => item.remove()),
  ];
  const item = h(
    "li",
    { "data-type": step.type },
    h(".split", h("strong", words(step.type)), h(".actions", tools)),
    STEP_FIELDS[step.type](step),
  );
  return item;
}

function readStep(item) {
  return {
    type: item.dataset.type,
    ...Object.fromEntries([...item.querySelectorAll("[name]")].map(({ name, value }) => [name, value])),
  };
}
