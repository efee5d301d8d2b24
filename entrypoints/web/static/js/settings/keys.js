// An agent's keys, and your own tokens and browsers.
import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { fullTime } from "../lib/format.js";
import { choices, field, form, input } from "../lib/forms.js";
import { table } from "../lib/tables.js";
import { badge, button, copyable, notice } from "../lib/widgets.js";
import { inbox } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";
import { removeButton } from "./removal.js";

const WHOLE_INBOX = "It can read every thread, so under the guarded policy its replies wait for your approval.";
const CLAIMS_ONLY =
  "It can only claim the next waiting thread. Over HTTP its replies leave by themselves, so your agent must start each thread with no memory of the others. Over MCP they wait under the guarded policy.";

export function issuedKey({ token, mcpCommand, mcpUrl }) {
  const mcp = mcpCommand && [
    h(
      "p.muted",
      "Add it to Claude Code with this line. Other MCP clients need ",
      h("code", mcpUrl),
      " and the key as a bearer token, or the command ",
      h("code", "mailward mcp"),
      " with the key in MAILWARD_KEY.",
    ),
    copyable(mcpCommand, "MCP line"),
  ];
  return [notice("warn", "lock", "Copy it now. It is not shown again."), copyable(token, "key"), mcp];
}

export async function keys(reload) {
  const path = `/api/agents/${inbox.agentId}/keys`;
  const polls = inbox.runtime === "mcp";
  const about = polls
    ? "A key lets your own agent work this inbox, over MCP or HTTP."
    : `A key lets your own program work this inbox, over MCP or HTTP. ${WHOLE_INBOX}`;
  const reach = ["Reaches", (key) => (key.kind === "claim" ? "One claimed thread" : "The whole inbox")];
  const options = [
    ["", "The whole inbox", WHOLE_INBOX],
    ["claim", "One claimed thread", CLAIMS_ONLY],
  ];
  return card(
    "Keys and MCP",
    about,
    list(path, (await api.get(path)).items, "Revoke", reload, reach),
    creation(path, "key", reload, polls && choices("What it reaches", "reach", options, "")),
  );
}

export async function tokens(reload) {
  const path = "/api/tokens";
  const { items } = await api.get(path);
  const ofKind = (kind) => items.filter((each) => each.kind === kind);
  return [
    card(
      "API tokens",
      "A token can do over the HTTP API all that you can.",
      list(path, ofKind(boot.me.role === "owner" ? "owner" : "member"), "Revoke", reload),
      creation(path, "token", reload),
    ),
    card("Signed-in browsers", null, list(path, ofKind("browser"), "Sign out", reload)),
  ];
}

function list(path, items, verb, reload, ...more) {
  const name = (key) => key.name || "Unnamed";
  const remove = (key) =>
    removeButton(verb, name(key), "Whatever uses it loses access at once.", `${path}/${key.id}`, reload);
  const columns = [
    ["Name", name],
    ...more,
    ["Created", (key) => fullTime(key.createdAt), "muted"],
    ["Actions", (key) => (key.id === boot.sessionId ? badge("This browser", "info") : remove(key)), "end"],
  ];
  return table(columns, items, "None yet.");
}

function creation(path, noun, reload, more) {
  async function create({ name, reach }) {
    const issued = await api.post(path, reach ? { name, claimsOnly: true } : { name });
    await reload();
    dialog(`Your new ${noun}`, (close) => [
      issuedKey(issued),
      h(".actions.end", button("Done", close, { kind: "primary" })),
    ]);
  }
  return form(
    `Create ${noun}`,
    create,
    [field(`Name of a new ${noun}`, input("name", { maxlength: 100, placeholder: "Laptop" })), more],
  );
}
