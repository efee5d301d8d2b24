// Who else has a thread open. Each tab says so now and then, and is forgotten when it falls silent.
import { api } from "../lib/api.js";
import { onTeam } from "../shell/events.js";
import { isMe, isTeam } from "./people.js";

const REPEAT_MS = 20_000;
const FORGET_MS = 50_000;

export function presence(threadPath, threadKey, onChange) {
  // Pages served without HTTPS have no randomUUID.
  const tab = [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(16).padStart(8, "0")).join("");
  const others = new Map();
  let told = Promise.resolve();

  const send = (state) => api.post(`${threadPath}/presence`, { tab, state }, { keepalive: true }).catch(() => {});
  // In order, or a slow "opened" could follow its "closed".
  const tell = (state) => isTeam() && (told = told.then(() => send(state)));
  const arrive = () => tell(document.hidden ? "closed" : "opened");
  const leave = () => isTeam() && send("closed");

  function forget(otherTab) {
    clearTimeout(others.get(otherTab)?.timer);
    others.delete(otherTab);
  }

  function hear(event) {
    if (event.type !== "presence") return arrive();
    if (event.threadKey !== threadKey || isMe(event.personId)) return;
    forget(event.tab);
    if (event.state !== "closed") {
      const timer = setTimeout(() => hear({ ...event, state: "closed" }), FORGET_MS);
      others.set(event.tab, { personId: event.personId, timer });
    }
    if (event.state === "opened" && !document.hidden) tell("open");
    onChange();
  }

  const listening = new AbortController();
  const repeating = setInterval(() => document.hidden || tell("open"), REPEAT_MS);
  const unsubscribe = onTeam(hear);
  document.addEventListener("visibilitychange", arrive, { signal: listening.signal });
  addEventListener("pagehide", leave, { signal: listening.signal });
  arrive();
  return {
    personIds: () => [...new Set([...others.values()].map((each) => each.personId))],
    stop() {
      clearInterval(repeating);
      [...others.keys()].forEach(forget);
      unsubscribe();
      listening.abort();
      tell("closed");
    },
  };
}
