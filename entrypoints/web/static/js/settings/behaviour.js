import { readAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { choices, field, form, select } from "../lib/forms.js";
import { toast } from "../lib/toasts.js";
import { button, loaded } from "../lib/widgets.js";
import { changeInbox, inbox, settingsUrl } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";

const POLICIES = [
  [
    "guarded",
    "Guarded",
    "A reply leaves by itself if the sender is verified, the agent saw only that thread, and you wrote no private notes in it. Any other waits for you.",
  ],
  ["review", "Review everything", "Every reply waits for your approval."],
  ["auto", "Automatic", "No reply waits, even one that could repeat your private notes."],
];

async function save(changes) {
  await changeInbox(changes);
  toast("Saved");
}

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
      form("Save instructions", save, instructionsField(7)),
    ),
    card("Signature and time", null, form("Save signature and time", save, signatureFields())),
    card(
      "Reply policy",
      null,
      form(
        "Save policy",
        save,
        choices("Which replies wait for you", "replyPolicy", POLICIES, inbox.replyPolicy),
      ),
    ),
    card("Delivery", null, delivery(await readAll("/api/workflows"))),
    loaded(pause),
  ];
}

function delivery(workflows) {
  const usable = workflows.filter((each) => each.active || each.id === inbox.workflowId);
  const options = [
    ["", `The agent, ${inbox.name}`],
    ...usable.map((each) => [each.id, `Workflow: ${each.name}${each.active ? "" : " (not active)"}`]),
  ];
  const hint = [
    "An active ",
    h("a", { href: settingsUrl("workflows") }, "workflow"),
    " can take the agent's place.",
  ];
  const choose = ({ workflowId }) =>
    save(workflowId ? { deliveryMode: "workflow", workflowId } : { deliveryMode: "agent" });
  return form(
    "Save delivery",
    choose,
    field("Accepted mail goes to", select("workflowId", options, inbox.workflowId ?? ""), hint),
  );
}

function pause(reload) {
  const { paused } = inbox;
  const about = "While paused, new mail is held in Quarantine and no reply leaves.";
  const toggle = button(
    paused ? "Resume the inbox" : "Pause the inbox",
    () => changeInbox({ paused: !paused }).then(reload),
    { kind: paused ? "primary" : "", glyph: paused ? "" : "pause" },
  );
  return card(paused ? "This inbox is paused" : "Pause", about, h(".actions", toggle));
}
