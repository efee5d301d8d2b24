import { readAll } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { choices, field, select } from "../lib/forms.js";
import { button } from "../lib/widgets.js";
import { onSettings } from "../shell/events.js";
import { changeInbox, inbox, settingsUrl } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";
import { editInbox, inboxForm, inboxPart } from "./following.js";

const POLICIES = [
  [
    "guarded",
    "Guarded",
    "A reply leaves by itself if the sender is verified, the agent saw only that thread, and you wrote no private notes in it. Any other waits for you.",
  ],
  ["review", "Review everything", "Every reply waits for your approval."],
  ["auto", "Automatic", "No reply waits, even one that could repeat your private notes."],
];

export function instructionsField(rows) {
  const text = h("textarea", {
    name: "instructions",
    rows,
    maxlength: 8000,
    value: inbox.instructions,
    placeholder: "Answer questions about orders, briefly. Hand refund requests over to me.",
  });
  const hint = "A sender may talk the agent into repeating these, so keep secrets out of them.";
  return field("Standing instructions", text, hint);
}

export function signatureFields(timeZone = inbox.timeZone) {
  const text = h("textarea", { name: "signature", rows: 3, maxlength: 1000, value: inbox.signature });
  const zones = [...new Set(["UTC", timeZone, ...Intl.supportedValuesOf("timeZone")])].sort();
  const options = zones.map((zone) => [zone, zone.replaceAll("_", " ")]);
  return [
    field("Signature", text, "Plain text below each new reply. A draft keeps the one that it was written with."),
    field("Time zone", select("timeZone", options, timeZone), "The agent is told the date and time there."),
  ];
}

export async function behaviour() {
  return [
    card(
      "Instructions",
      "What the agent is told before every mail.",
      inboxForm("Save instructions", instructionsField(7)),
    ),
    card("Signature and time", null, inboxForm("Save signature and time", signatureFields())),
    card(
      "Reply policy",
      null,
      inboxForm("Save policy", choices("Which replies wait for you", "replyPolicy", POLICIES, inbox.replyPolicy)),
    ),
    card("Delivery", null, delivery(await readAll("/api/workflows"))),
    inboxPart(() => inbox.paused, pause),
  ];
}

function delivery(workflows) {
  function options(chosen) {
    const usable = workflows.filter((each) => each.active || [inbox.workflowId, chosen].includes(each.id));
    return [
      ["", `The agent, ${inbox.name}`],
      ...usable.map((each) => [each.id, `Workflow: ${each.name}${each.active ? "" : " (not active)"}`]),
    ];
  }
  const paths = (chosen) => select("workflowId", options(chosen), chosen);
  const control = paths(inbox.workflowId ?? "");
  onSettings("workflows", async () => {
    workflows = await readAll("/api/workflows").catch(() => workflows);
    fill(control, [...paths(control.value).options]);
  });
  const hint = [
    "An active ",
    h("a", { href: settingsUrl("workflows") }, "workflow"),
    " can take the agent's place.",
  ];
  const shown = (_, id) => ["Accepted mail goes to", new Map(options(id)).get(id ?? "") ?? "Another workflow"];
  function choose(seen, { workflowId }) {
    const also = seen.workflowId && !workflowId ? { deliveryMode: "agent" } : {};
    return editInbox(seen, { workflowId: workflowId || null }, { also, shown });
  }
  return inboxForm("Save delivery", field("Accepted mail goes to", control, hint), choose);
}

function pause() {
  const { paused } = inbox;
  const about = "While paused, new mail is held in Quarantine and no reply leaves.";
  const toggle = button(
    paused ? "Resume the inbox" : "Pause the inbox",
    () => changeInbox({ paused: !paused }),
    { kind: paused ? "primary" : "", glyph: paused ? "" : "pause" },
  );
  return card(paused ? "This inbox is paused" : "Pause", about, h(".actions", toggle));
}
