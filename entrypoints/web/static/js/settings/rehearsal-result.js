// One rehearsal: each draft beside the earlier one and the answer that was really given.
import { openArticle } from "../knowledge/editor.js";
import { api } from "../lib/api.js";
import { fill, h, patch } from "../lib/dom.js";
import { counted, dollars, straight } from "../lib/format.js";
import { tick } from "../lib/forms.js";
import { badge, button, linkButton, notice } from "../lib/widgets.js";
import { replyBody } from "../mail/reply-body.js";
import { inbox, settingsUrl } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";

const LOOK_AGAIN_MS = 1000;
const OUTCOMES = {
  waiting: ["Waiting"],
  running: ["Writing", "info"],
  drafted: ["Would reply", "good"],
  escalated: ["Would hand it to you", "warn"],
  declined: ["Would not reply"],
  failed: ["Failed", "bad"],
};

export async function rehearsalResult(path, again) {
  const [progress, takes] = [h("p", { role: "status" }), h(".stack")];
  let shown = await api.get(path);
  const onlyChanged = tick("Only what changed", { onchange: draw });

  async function mark(take, given) {
    await api.patch(`${path}/items/${take.id}`, { mark: take.mark === given ? null : given });
    shown = await api.get(path);
    draw();
    document.getElementById(`${given}-${take.id}`)?.focus();
  }

  function draw() {
    const { finished, mails, cost, good, bad, repeats, items } = shown;
    const changed = items.filter((take) => take.changed);
    const changes = repeats ? ` ${changed.length} changed.` : "";
    fill(progress, `${finished} of ${counted(mails, "mail")} done for ${dollars(cost)}.${changes} ${good} good, ${bad} bad.`);
    const listed = onlyChanged.firstChild.checked ? changed : items;
    patch(
      takes,
      listed.map((take) => [take.id, take, () => takeCard(take, mark)]),
    );
  }

  async function follow() {
    while (shown.state !== "done") {
      await new Promise((resolve) => setTimeout(resolve, LOOK_AGAIN_MS));
      try {
        shown = await api.get(path);
      } catch (error) {
        if (error.code === "resource_not_found") return fill(progress, "This rehearsal has been deleted.");
      }
      draw();
    }
  }

  draw();
  follow();
  const actions = h(
    ".actions",
    button("Run these again", again, { kind: "primary", glyph: "retry" }),
    linkButton("Change instructions", settingsUrl("behaviour")),
    linkButton("All rehearsals", settingsUrl("rehearsal"), "quiet"),
    shown.repeats && onlyChanged,
  );
  return [card("Rehearsal", "Nothing here was sent.", progress, actions), takes];
}

function takeCard(take, mark) {
  const { state, earlier, changed } = take;
  const side = (title, text) => text && h("div", h("strong", title), h("p.take-text", text));
  const marked = earlier?.mark ? `, marked ${earlier.mark}` : "";
  const verdict = (label, given) =>
    button(label, () => mark(take, given), {
      id: `${given}-${take.id}`,
      kind: take.mark === given ? "primary" : "",
      "aria-pressed": String(take.mark === given),
    });
  const finished = state !== "waiting" && state !== "running";
  return card(
    straight(take.subject) || "No subject",
    take.sender,
    h("p.take-text", take.question),
    h(".actions", badge(...OUTCOMES[state]), changed && badge("Changed", "info"), changed === false && badge(`Same as last time${marked}`)),
    take.problem && notice(state === "failed" ? "bad" : "warn", "alert", take.problem),
    h(
      ".take-sides",
      take.body && h("div", h("strong", "Draft"), replyBody(take.body)),
      side("Its reason", take.escalation),
      !take.draft && side("Its note", take.note),
      changed && side(`Last time${marked}`, earlier.draft ?? earlier.escalation ?? "No reply."),
      side("Really answered", take.answer),
    ),
    finished && h("small", [dollars(take.cost) + (take.estimated ? " (estimated)" : ""), take.model].filter(Boolean).join(" · ")),
    finished && h(".actions", sourcesOf(take)),
    finished && state !== "failed" && h(".actions", verdict("Good", "good"), verdict("Bad", "bad")),
  );
}

const sourcesOf = ({ sources }) => [
  h("small", sources.length ? "Given:" : "Given no articles"),
  sources.map(({ articleId, title }) => button(title, () => openArticle(inbox, articleId), { kind: "quiet" })),
];
