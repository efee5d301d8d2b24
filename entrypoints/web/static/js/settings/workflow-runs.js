import { api, inboxPath, queryOf } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { fullTime, words } from "../lib/format.js";
import { liveTable } from "../lib/tables.js";
import { badge, button, loaded } from "../lib/widgets.js";

const TONES = { running: "info", succeeded: "good", failed: "bad", skipped: "warn" };
const LOOK_AGAIN_MS = 2000;

export async function showRuns({ id, name }) {
  const path = `/api/workflows/${id}/runs`;
  let runs;
  const act = (label, url) => button(label, () => api.post(url).finally(runs.refresh));

  function actions(run) {
    const own = (action) => `${path}/${run.id}/${action}`;
    const inbox = boot.inboxes.find((each) => each.id === run.payload.inboxId);
    const skippedMail = run.state === "skipped" && run.actorType === "email" && inbox;
    return [
      run.actions.includes("retry") && act(run.state === "running" ? "Retry now" : "Retry", own("retry")),
      skippedMail && act("Retry", `${inboxPath(inbox)}/emails/${run.inboundId}/retry`),
      run.actions.includes("stop") && act("Stop", own("stop")),
    ].filter(Boolean);
  }
  function described(run) {
    const buttons = actions(run);
    return [mailLink(run), h("small", fullTime(run.createdAt)), progress(run), buttons.length > 0 && h(".actions", buttons)];
  }
  const columns = [
    ["Run", described, "run"],
    ["State", stateBadge, "end"],
  ];
  const draw = async () => (runs = await liveTable(path, columns, "It has not run yet.")).element;
  const timer = setInterval(() => document.hidden || runs?.refresh(), LOOK_AGAIN_MS);
  await dialog(`Runs of ${name}`, () => loaded(draw), "wide");
  clearInterval(timer);
}

function stateBadge({ state, lastError }) {
  if (state === "running" && lastError) return badge("Retrying", "warn");
  // A condition ends a run as "stopped", which would read as the work of the Stop button.
  return badge(state === "stopped" ? "No match" : words(state), TONES[state]);
}

function mailLink({ inboundId, payload }) {
  const href = `/email${queryOf({ tab: "all", inbox: payload.inboxId, email: inboundId, view: "mail" })}`;
  return h("a", { href, dir: "auto" }, payload.source ? words(payload.source) : payload.subject || "(no subject)");
}

function progress({ state, steps, results, lastError, nextTryAt }) {
  if (state === "skipped") return h("small", results[0].detail);
  const done = results.map(({ detail }, at) => h("small", `${at + 1}. ${detail}`));
  if (state !== "running") return done;
  const step = steps[results.length];
  const next = nextTryAt ? `Next try: ${fullTime(nextTryAt)}.` : "Calling it now.";
  const failure = lastError ? `The webhook failed. ${lastError} ` : "";
  const now = step.type === "webhook" ? `${failure}${next}` : step.type === "agent" ? "With the agent." : "Starting.";
  return [done, h(lastError ? "small.failing" : "small", `${results.length + 1}. ${now}`), step.url && h("small", step.url)];
}
