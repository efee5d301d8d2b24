// From nothing to an agent that is ready for customers.
import { adding } from "../knowledge/adding.js";
import { PUBLIC, knowledgePath } from "../knowledge/editor.js";
import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { fill, h, icon } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { askBeforeLeaving } from "../lib/leaving.js";
import { toast } from "../lib/toasts.js";
import { button, copyable, linkButton, notice, secret } from "../lib/widgets.js";
import { agentForm } from "../settings/agent-form.js";
import { instructionsField, signatureFields } from "../settings/behaviour.js";
import { inboxForm, inboxPart } from "../settings/following.js";
import { issuedKey } from "../settings/keys.js";
import { allowlistForm } from "../settings/senders.js";
import { inbox, settingsUrl } from "../shell/inboxes.js";
import { showPage, startShell } from "../shell/shell.js";
import { signIn } from "../start/sign-in.js";
import { testMail } from "../start/test-mail.js";
import { volume } from "../start/volume.js";

// Each is a title, what it is for, and what draws it once there is an inbox.
const STEPS = [
  ["Create an agent", "It gets an address of its own, and can only ever answer the person who wrote to it.", agent],
  ["Allow senders", "Mail from anybody else waits in Quarantine, unseen by the agent.", senders],
  ["Add knowledge", `The agent answers from your articles. ${PUBLIC}`, knowledge],
  ["Rehearse", "See what the agent would write, before any customer does.", rehearse],
  ["Stay in reach", "Mailward tells you when a mail needs a person.", signIn],
  ["Go live", "Fit the limits to your mail, and try the whole way once.", goLive],
];

const link = (text, href) => h("a", { href }, text);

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

function agent() {
  return [
    inboxPart(
      () => inbox.address,
      () => copyable(inbox.address, "address"),
    ),
    connection(),
    inboxForm("Save", [instructionsField(3), signatureFields()]),
  ];
}

function senders() {
  return allowlistForm(3, () => toast("Senders saved"));
}

function knowledge() {
  const count = h("span");
  const recount = () =>
    api.get(`${knowledgePath(inbox)}/status`).then(
      ({ articles }) => fill(count, `${counted(articles, "article")} so far. `),
      () => {},
    );
  recount();
  const page = link("Knowledge", `/knowledge?inbox=${inbox.id}`);
  return [adding(inbox, recount), h("p.muted", count, page, " shows their progress, and lets you try a search.")];
}

function rehearse() {
  if (inbox.runtime !== "model") {
    const review = link("hold every reply for review", settingsUrl("behaviour"));
    return h("p", "Only a hosted agent can rehearse. To try your own, ", review, " and send it a test mail below.");
  }
  return [
    h("p", "It answers a sample that you type, or your stored mail. Nothing is sent, and you pay only for the model's calls."),
    h(".actions", linkButton("Open the rehearsal", settingsUrl("rehearsal"))),
  ];
}

function goLive() {
  const rest = [
    "Customers reach the agent once your domain's mail comes here. On the server, ",
    h("code", "mailward doctor"),
    " checks that, and names what is missing.",
  ];
  return [volume(), h("h3", "A test mail"), transportNotice(), testMail(), h("p.muted", rest)];
}

startShell("start");
askBeforeLeaving();
const hasInbox = Boolean(inbox);
showPage(
  "Get started",
  STEPS.map(([title, about, draw], at) => {
    if (at > 0) return step(String(at + 1), title, about, hasInbox && draw());
    return hasInbox ? step("done", `${inbox.name} has an address`, about, draw()) : step("1", title, about, agentForm());
  }),
);
