// One entry of a conversation with an agent.
import { api } from "../lib/api.js";
import { dialog } from "../lib/dialogs.js";
import { h, icon } from "../lib/dom.js";
import { fullTime, words } from "../lib/format.js";
import { linked } from "../lib/links.js";
import { agentAvatar, button, facts, loaded, time } from "../lib/widgets.js";
import { formatted } from "../mail/reply-body.js";
import { replyState } from "../mail/reply-states.js";

// What was done, and what a refused action tried to do.
const ACTIONS = {
  "arinova.email.list_inbound": ["Listed mail", "list mail"],
  "arinova.email.get_inbound": ["Read a mail", "read a mail"],
  "arinova.email.reply": ["Wrote a reply", "reply"],
  "arinova.email.search_knowledge": ["Searched the articles", "search the articles"],
  "arinova.email.escalate": ["Handed over to you", "hand over"],
  "arinova.email.no_reply": ["Closed it without a reply", "close it"],
};
const IN_HAND = ["queued", "running"];

export function entry(message, agentName) {
  switch (message.eventOrigin) {
    case "owner":
      return ownerMessage(message);
    case "agent":
      return agentMessage(agentName, prose(message), time(message.createdAt));
    case "action_event":
      return actionCard(message);
    case "email_reply": {
      const { label, glyph } = replyState({ state: message.replyState, withdrawn: message.withdrawn });
      return marker(glyph, `Reply: ${label.toLowerCase()}${message.refunded ? ", refunded" : ""}`, message);
    }
    default:
      return marker("mail", "Mail arrived", message);
  }
}

const prose = ({ text, html }) => (html ? formatted(html) : h("p.prose", { dir: "auto" }, linked(text)));

export function agentMessage(name, body, when) {
  return h(".said.by-agent", agentAvatar(), h("div", h("p.said-by", h("strong", name), when), body));
}

export function contextButton(runId) {
  const show = () => void dialog("What the agent saw", () => loaded(() => context(runId)), "wide");
  return button("What the agent saw", show, { kind: "link.saw", glyph: "eye" });
}

async function context(runId) {
  const run = await api.get(`/api/runs/${runId}`);
  const block = (title, text) => [h("h3", title), h("pre.block", text)];
  return [
    facts([
      ["Started", fullTime(run.createdAt)],
      ["State", words(run.state)],
      ["Detail", run.detail],
    ]),
    block("Standing instructions", run.system),
    block("Context", run.context),
  ];
}

function ownerMessage({ text, author, reason, explanation, createdAt }) {
  const unanswered = reason && !IN_HAND.includes(reason);
  return h(
    ".said.by-owner",
    h("p.prose", text),
    h("small", unanswered && [explanation, " · "], author && [author, " · "], time(createdAt)),
  );
}

function actionCard({ text, explanation }) {
  const [done, tried] = ACTIONS[text] ?? ["Used a tool", "use a tool"];
  const title = explanation ? `Could not ${tried}` : done;
  const body = h("div", h("strong", title), !ACTIONS[text] && h("code", text), explanation && h("p", explanation));
  return h(
    explanation ? ".action-card.refused" : ".action-card",
    icon("bolt"),
    body,
    icon(explanation ? "close" : "check"),
  );
}

export function repeatCard() {
  const text = "It wrote the same words again, so there is no new reply. Tell it what should be different.";
  return h(".action-card", icon("bolt"), h("div", h("strong", "Repeated its earlier reply"), h("p", text)), icon("info"));
}

function marker(glyph, text, { createdAt }) {
  return h("p.marker", icon(glyph), text, time(createdAt));
}
