import { api } from "../lib/api.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { saveEdit } from "../lib/edits.js";
import { counted } from "../lib/format.js";
import { field, form, input, tick } from "../lib/forms.js";
import { pagedTable } from "../lib/tables.js";
import { coalesced } from "../lib/timing.js";
import { badge, button, iconButton, secret } from "../lib/widgets.js";
import { onEvent } from "../shell/events.js";
import { card } from "../shell/shell.js";
import { agentForm, createInbox, RUNTIMES, webhookField } from "./agent-form.js";

export function agents() {
  const element = h(".stack");
  const redraw = coalesced(() => list().then((drawn) => fill(element, drawn)));
  onEvent(({ type, subject }) => (subject === "agents" || ["agent_email:address", "resync"].includes(type)) && redraw());
  return redraw();
}

async function list() {
  const { items: inboxes } = await api.get("/api/email-inboxes");
  const inboxOf = (agent) => inboxes.find((each) => each.agentId === agent.id);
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
    const also = { rotateWebhookSecret: Boolean(rotate), uniqueName: true };
    await saveEdit(`/api/agents/${agent.id}`, agent, { name, webhookUrl: webhookUrl || null }, { also });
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
  const inbox = (await api.get("/api/email-inboxes")).items.find((each) => each.agentId === agent.id);
  const text = inbox ? whatGoesWith(inbox) : "Its keys and chats are deleted for good.";
  if (!(await confirm(`Delete ${agent.name}?`, text, "Delete"))) return;
  await api.delete(`/api/agents/${agent.id}`);
  location.assign("/settings/agents");
}

function whatGoesWith({ address, aliases, isCustom, counts }) {
  const mails = counts.inbox + counts.quarantine;
  const addresses = new Intl.ListFormat("en").format([address, ...aliases]);
  return [
    h("strong", `This deletes ${counted(mails, "mail")} for good`),
    ", with all replies, discarded mail, articles, keys and chats. ",
    h("strong", `Mail to ${addresses} is refused from then on.`),
    isCustom && " The name that you paid for stays held for you.",
    mails > 0 && [" To keep a copy, first run ", h("code", `mailward export mail.mbox --inbox ${address}`), " on the server."],
  ];
}
