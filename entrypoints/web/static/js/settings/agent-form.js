import { api, queryOf } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { h } from "../lib/dom.js";
import { choices, field, form, input } from "../lib/forms.js";
import { notice } from "../lib/widgets.js";

export const RUNTIMES = { model: "Hosted model", mcp: "MCP client", webhook: "Webhook" };

export async function createInbox(agent) {
  const path = `/api/agents/${agent.id}/email-inbox`;
  const { id } = await api.post(path);
  // The browser's zone is only a first guess, and the server may not know its name.
  await api.patch(path, { timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone }).catch(() => {});
  // Back must not lead to the form, which has done its work.
  location[location.pathname === "/start" ? "replace" : "assign"](`/start${queryOf({ inbox: id })}`);
}

export const webhookField = (value) =>
  field(
    "Webhook URL",
    input("webhookUrl", { type: "url", value, placeholder: "https://agent.example.com/wake" }),
  );

/** Creates an agent with its inbox. */
export function agentForm() {
  const { model } = boot.me;
  const options = [
    [
      "model",
      RUNTIMES.model,
      model ? `Mailward runs ${model}, within your budget.` : "No model is set on this server.",
      !model,
    ],
    ["mcp", RUNTIMES.mcp, "Your own agent polls for mail. It needs no model here."],
    ["webhook", RUNTIMES.webhook, "Mailward wakes your service for each mail."],
  ];
  const url = webhookField();
  // A disabled field is neither checked nor sent.
  function showUrl(shown) {
    url.hidden = !shown;
    Object.assign(url.querySelector("input"), { disabled: !shown, required: true });
  }
  showUrl(false);
  const runtimes = choices("How it runs", "runtime", options, model ? "model" : "mcp");
  runtimes.addEventListener("change", ({ target }) => showUrl(target.value === "webhook"));
  const noModel = [
    "To let Mailward run the agent, set ",
    h("code", "MAILWARD_MODEL"),
    " to ",
    h("code", "anthropic:NAME"),
    " or ",
    h("code", "openai:NAME"),
    ", set ",
    h("code", "MAILWARD_MODEL_KEY"),
    ", and restart.",
  ];
  let agent;

  async function create({ name, runtime, webhookUrl }) {
    // If only the inbox failed, another try must not make a second agent.
    agent ??= await api.post("/api/agents", { name, runtime, webhookUrl, uniqueName: true });
    await createInbox(agent);
  }
  const name = field(
    "Name",
    input("name", { value: boot.inboxes.length ? "" : "Support", required: true, maxlength: 100 }),
    "Shown as the sender of its replies.",
  );
  return form("Create agent", create, [name, runtimes, url, !model && notice("info", "info", noModel)]);
}
