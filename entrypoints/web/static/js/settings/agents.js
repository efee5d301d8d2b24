import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field, form, input, tick } from "../lib/forms.js";
import { pagedTable } from "../lib/tables.js";
import { badge, button, iconButton, secret } from "../lib/widgets.js";
import { card } from "../shell/shell.js";
import { agentForm, createInbox, RUNTIMES, webhookField } from "./agent-form.js";

export async function agents() {
  const inboxOf = (agent) => boot.inboxes.find((each) => each.agentId === agent.id);
  const columns = [
    [
      "Agent",
      (agent) => [
        h("strong", agent.name),
        h(
          "small",
          inboxOf(agent)?.address ?? button("Give it an inbox", () => createInbox(agent), { kind: "link" }),
        ),
      ],
    ],
    ["Runs on", (agent) => badge(RUNTIMES[agent.runtime]), "optional"],
    [
      "Actions",
      (agent) => [
        iconButton("pen", `Edit ${agent.name}`, () => edit(agent)),
        iconButton("trash", `Delete ${agent.name}`, () => remove(agent)),
      ],
      "end",
    ],
  ];
  const add = button("New agent", () => dialog("New agent", agentForm), { kind: "primary", glyph: "plus" });
  return card(
    "Agents",
    "Each agent has one inbox.",
    await pagedTable("/api/agents", columns, "No agents yet."),
    h(".actions", add),
  );
}

function edit(agent) {
  async function save({ name, webhookUrl, rotate }) {
    await api.patch(`/api/agents/${agent.id}`, {
      name,
      webhookUrl: webhookUrl || null,
      rotateWebhookSecret: Boolean(rotate),
    });
    location.reload();
  }
  const webhook = agent.runtime === "webhook" && [
    webhookField(agent.webhookUrl),
    secret(agent.webhookSecret),
    tick("Replace the signing secret", { name: "rotate" }),
  ];
  return dialog("Edit agent", () =>
    form("Save", save, [
      field("Name", input("name", { value: agent.name, required: true, maxlength: 100 })),
      webhook,
    ]),
  );
}

async function remove(agent) {
  if (
    !(await confirm(
      `Delete ${agent.name}?`,
      "Its inbox, address, mail, keys and chats are deleted for good.",
      "Delete",
    ))
  )
    return;
  await api.delete(`/api/agents/${agent.id}`);
  location.assign("/settings/agents");
}
