// From nothing to an answered test mail.
import { api, inboxPath, queryOf } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { fill, h, icon } from "../lib/dom.js";
import { field, form, input } from "../lib/forms.js";
import { toast } from "../lib/toasts.js";
import { button, copyable, linkButton, notice, secret } from "../lib/widgets.js";
import { timeline } from "../mail/timeline.js";
import { agentForm } from "../settings/agent-form.js";
import { issuedKey } from "../settings/keys.js";
import { allowlistForm } from "../settings/senders.js";
import { inbox } from "../shell/inboxes.js";
import { showPage, startShell } from "../shell/shell.js";

const ABOUT = {
  agent: "It gets an address of its own, and can only ever answer the person who wrote to it.",
  senders: "Mail from anybody else waits in Quarantine, unseen by the agent. You can change this later.",
  test: `It comes from ${boot.me.email}, and needs neither DNS nor a place on the list.`,
};

function step(mark, title, about, ...content) {
  const badge = h(
    mark === "done" ? "span.step-mark.done" : "span.step-mark",
    mark === "done" ? icon("check") : mark,
  );
  return h(
    "section.card.step",
    badge,
    h(".stack", h(".card-head", h("h2", title), h("p.muted", about)), content),
  );
}

function transportNotice() {
  const text = [
    "Replies are not delivered yet: they are kept in a folder on the server. To send them, set ",
    h("code", "MAILWARD_TRANSPORT"),
    ", such as ",
    h("code", "smtp://user:password@smtp.example.com:587"),
    ", and restart.",
  ];
  return !boot.me.delivers && notice("warn", "send", text);
}

function connection() {
  const shown = h(".stack");
  if (inbox.runtime === "mcp") {
    const create = async () =>
      fill(shown, issuedKey(await api.post(`/api/agents/${inbox.agentId}/keys`, { name: "MCP" })));
    fill(
      shown,
      h("p.muted", "Connect your MCP client, then ask it to answer the new mail."),
      h(".actions", button("Create a key for MCP", create, { glyph: "plus" })),
    );
  } else if (inbox.runtime === "webhook") {
    api.get(`/api/agents/${inbox.agentId}`).then(
      (agent) => fill(shown, secret(agent.webhookSecret)),
      () => {},
    );
  }
  return inbox.runtime !== "model" && shown;
}

function testMail() {
  const result = h(".stack.trial");
  let watching;
  async function send(values) {
    const mail = await api.post(`${inboxPath(inbox)}/test-mail`, values);
    watching?.stop();
    watching = timeline({ inbox, mailId: mail.id, threadKey: mail.threadKey });
    const href = `/email${queryOf({ tab: "inbox", inbox: inbox.id, email: mail.id, view: "mail" })}`;
    fill(result, watching.element, h(".actions", linkButton("Open the mailbox", href, "primary")));
    result.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }
  const text = h("textarea", {
    name: "text",
    rows: 2,
    required: true,
    value: "Hello. What can you help me with?",
  });
  return [
    form("Send a test mail", send, [
      field("Subject", input("subject", { value: "A test", maxlength: 200 })),
      field("Message", text),
    ]),
    result,
  ];
}

startShell("start");
if (new URLSearchParams(location.search).get("inbox")) {
  showPage(
    "Get started",
    step(
      "done",
      `${inbox.name} has an address`,
      ABOUT.agent,
      copyable(inbox.address, "address"),
      connection(),
    ),
    step(
      "2",
      "Allow senders",
      ABOUT.senders,
      allowlistForm(3, () => toast("Senders saved")),
    ),
    step("3", "Send a test mail", ABOUT.test, transportNotice(), testMail()),
  );
} else {
  showPage(
    "Get started",
    step("1", "Create an agent", ABOUT.agent, agentForm()),
    step("2", "Allow senders", ABOUT.senders),
    step("3", "Send a test mail", ABOUT.test),
  );
}
