// The private discussion with the agent, beside the thread that it is about.
import { inboxPath } from "../lib/api.js";
import { fill, h, icon } from "../lib/dom.js";
import { empty, skeleton } from "../lib/widgets.js";
import { embeddedSessions } from "../shell/embedded-sessions.js";
import { inbox } from "../shell/inboxes.js";
import { conversation } from "../talk/conversation.js";

export function agentPanel({ first, selectedId }) {
  const body = h(".agent-body", skeleton(1));
  const head = h(
    ".pane-head",
    icon("agent"),
    h("h2", "Agent discussion"),
    h("span.private", icon("lock"), "Private"),
  );
  let talk, unmount;

  function mount({ threadKey }) {
    const path = `${inboxPath(inbox)}/threads/${threadKey}`;
    talk = conversation({
      id: threadKey,
      paths: {
        messages: `${path}/agent-messages`,
        state: `${path}/agent-session`,
        cancel: `${path}/agent-cancel`,
      },
      first,
      agentName: inbox.name,
      label: "Tell the agent",
      hint: `Never sent to the sender${inbox.runtime === "mcp" ? ". Read only when your agent claims mail" : ""}`,
      intro,
      extra: () => ({ selectedInboundId: selectedId() }),
    });
    unmount = embeddedSessions.mount(threadKey, talk.receive);
    fill(body, talk.element);
  }

  return {
    element: h("section.agent-panel", { "aria-label": "Agent discussion" }, head, body),
    show(thread) {
      if (!thread) {
        unmount?.();
        talk = null;
        fill(body);
      } else if (talk) return;
      else if (thread.items.some((mail) => mail.status === "dispatched") || thread.hasSession) mount(thread);
      else
        fill(
          body,
          empty(
            "shield",
            "The agent has not seen this",
            "Only accepted or released mail can be discussed with it.",
          ),
        );
    },
    focus: () => talk?.focus(),
    stop: () => unmount?.(),
  };
}

function intro() {
  if (inbox.runtime === "mcp") {
    return empty(
      "agent",
      "Coach the agent",
      "It reads your message when it next claims mail. An agent that only lists mail never sees it.",
    );
  }
  return empty(
    "agent",
    "Coach the agent",
    "Ask about this thread, or say how to answer. It sees this thread and no other.",
  );
}
