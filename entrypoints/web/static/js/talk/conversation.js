// A live conversation with an agent: a mail thread's discussion, or a plain chat.
import { api, readPages } from "../lib/api.js";
import { fill, h, patch } from "../lib/dom.js";
import { coalesced } from "../lib/timing.js";
import { button, failure, skeleton } from "../lib/widgets.js";
import { canManage } from "../team/role.js";
import { composer } from "./composer.js";
import { agentMessage, contextButton, entry, repeatCard } from "./entries.js";
import { emboldened, withPiece } from "./stream.js";

const PAGE_SIZE = 50;
const NEAR_END_PX = 80;

const isReplyAction = (message) => message.eventOrigin === "action_event" && message.text.endsWith(".reply");

// An action is recorded once it is done, so after the reply that it wrote.
function causesFirst(said) {
  for (let at = 1; at < said.length; at++) {
    const [reply, action] = [said[at - 1], said[at]];
    if (reply.eventOrigin !== "email_reply" || !isReplyAction(action)) continue;
    said.splice(at++ - 1, 2, action, reply);
  }
  return said;
}

/** The same words to the same mail are the same reply, so the action then adds no entry for one. */
function repeatsReply(said, at, runs) {
  const action = said[at];
  const run = runs.find(({ id }) => id === action.runId);
  if (!run || !isReplyAction(action) || action.explanation) return false;
  const [began, done] = [run, action].map(({ createdAt }) => new Date(createdAt));
  const during = ({ createdAt }) => began <= new Date(createdAt) && new Date(createdAt) <= done;
  // The first entries on the page may have their reply on the page before.
  return !during(said[0]) && !said.some((each) => each.eventOrigin === "email_reply" && during(each));
}

/** For each message, the runs that began after it. One mail can have several, as after a redraft. */
function runsAfter(said, runs) {
  const places = new Map();
  for (const { id, createdAt } of runs.toReversed()) {
    const before = (message) => message.runId !== id && new Date(message.createdAt) <= new Date(createdAt);
    places.set(id, said.findLastIndex(before));
  }
  // Only the latest runs are listed. An older one is known by its first message.
  said.forEach(({ runId }, at) => runId && !places.has(runId) && places.set(runId, at));
  return said.map((_, at) => [...places.keys()].filter((id) => places.get(id) === at));
}

/** `paths` names the routes for messages, state and cancel. `first` is what the page already has. */
export function conversation({ id, paths, first, agentName, label, hint, intro, extra = () => ({}) }) {
  const log = h(".talk-log", { role: "log", tabindex: 0, "aria-label": "Messages" });
  const streamed = h("p.prose.streaming");
  const writer = composer({ id, label, hint, send, cancel });
  let { messages, state } = first ?? {};
  let wanted = PAGE_SIZE;
  let stream = null;
  let problem = null;
  let following = true;

  const refresh = coalesced(async () => {
    // Text that was stored before we asked is in the answer, so its streamed copy can go.
    const settled = stream?.stored && stream;
    try {
      [messages, state] = await Promise.all([
        readPages(paths.messages, {}, (items) => items.length < wanted),
        api
          .get(paths.state)
          .catch((error) => (error.code === "resource_not_found" ? {} : Promise.reject(error))),
      ]);
      problem = null;
    } catch (error) {
      problem = error;
    }
    if (stream === settled) stream = null;
    draw();
  });

  async function send(posting) {
    await api.post(paths.messages, { ...posting, ...extra() });
    following = true;
    refresh();
  }

  async function cancel() {
    await api.post(paths.cancel);
    await refresh();
  }

  function receive(event) {
    if (event.type === "stream") {
      stream = withPiece(stream, event);
      return draw();
    }
    if (event.type === "resync") writer.reconnected();
    const stillWriting = event.eventOrigin && event.eventOrigin !== "agent";
    if (stream && !stillWriting && !["running", "resumed"].includes(event.state)) stream.stored = true;
    refresh();
  }

  function earlier() {
    wanted = messages.items.length + PAGE_SIZE;
    return refresh();
  }

  function history() {
    const said = causesFirst(messages.items.toReversed());
    const runs = runsAfter(said, state.runs ?? []);
    return said.flatMap((message, at) => [
      [message.id, message, () => (repeatsReply(said, at, state.runs ?? []) ? repeatCard() : entry(message, agentName))],
      // A run holds the standing instructions, which are a setting.
      ...(canManage ? runs[at] : []).map((runId) => [runId, 0, () => contextButton(runId)]),
    ]);
  }

  function draw() {
    if (!messages)
      return patch(log, [
        ["wait", problem?.message, () => (problem ? failure(problem, refresh) : skeleton(2))],
      ]);
    const working = Boolean(stream || state.activeRunId);
    fill(streamed, emboldened(stream?.text ?? ""));
    patch(log, [
      messages.nextCursor && ["earlier", 0, () => button("Show earlier", earlier, { kind: "quiet" })],
      ...history(),
      working && ["working", 0, () => agentMessage(agentName, streamed, h("span", "is working"))],
      !working &&
        !messages.items.some((each) => each.ownerAuthored || each.eventOrigin === "agent") && [
          "intro",
          0,
          intro,
        ],
    ]);
    writer.showStop(working);
    follow();
  }

  function follow() {
    if (following) log.scrollTop = log.scrollHeight;
  }

  log.addEventListener(
    "scroll",
    () => (following = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END_PX),
  );
  new ResizeObserver(follow).observe(log);
  draw();
  if (!first) refresh();
  return { element: h(".talk", log, writer.element), receive, focus: writer.focus };
}
