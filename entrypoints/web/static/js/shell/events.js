// Decides who hears each live event. The surface is the server's word, and only "chat" reaches the chat.
import { chatStore } from "./chat-store.js";
import { embeddedSessions } from "./embedded-sessions.js";

const mailboxListeners = new Set();

/** For changes to mail, counts and addresses. An event with no inboxId concerns every inbox. */
export function onMailbox(listener) {
  mailboxListeners.add(listener);
  return () => mailboxListeners.delete(listener);
}

const allListeners = new Set();

export function onEvent(listener) {
  allListeners.add(listener);
  return () => allListeners.delete(listener);
}

/** For who belongs to the account and who has a thread open, and after a break in the connection. */
export const onTeam = (listener) =>
  onEvent((event) => ["people", "presence", "ready", "resync"].includes(event.type) && listener(event));

let hasHeard = false;

/** For "agents", "workflows", "tools", "limits" or "money", and after a break in the connection. */
export function onSettings(subject, listener) {
  onEvent((event) => (event.subject === subject || ["ready", "resync"].includes(event.type)) && listener());
  // A page asks only after its first read, and may have missed news in between.
  if (hasHeard) setTimeout(listener);
}

export function route(event) {
  hasHeard = true;
  allListeners.forEach((listener) => listener(event));
  if (event.type === "ready" || event.type === "resync") {
    const resync = { type: "resync" };
    chatStore.resync(resync);
    embeddedSessions.resync(resync);
    announce(resync);
  } else if (event.surface === "chat") chatStore.receive(event);
  else if (event.conversationId) embeddedSessions.receive(event);
  else if (event.type.startsWith("agent_email:")) announce(event);
}

export function announce(event) {
  for (const listener of mailboxListeners) listener(event);
}
