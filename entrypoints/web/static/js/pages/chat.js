// Plain conversations with an agent. Mail discussions never appear here.
import { api, readAll, readPages } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { fill, h, icon, patch } from "../lib/dom.js";
import { choices, form } from "../lib/forms.js";
import { searchBox } from "../lib/search-box.js";
import { coalesced } from "../lib/timing.js";
import { button, empty, failure, iconButton, loaded, skeleton, time } from "../lib/widgets.js";
import { chatStore } from "../shell/chat-store.js";
import { main, menuButton, setTitle, startShell } from "../shell/shell.js";
import { conversation } from "../talk/conversation.js";

const CHATS = "/api/conversations";
const PAGE_SIZE = 50;
const id = boot.conversationId;
const search = searchBox("Search chats", () => refresh());
const [rows, foot, title] = [
  h("ul.rows", { "aria-label": "Chats" }),
  h(".list-foot", skeleton()),
  h("h2.subject"),
];
const titleOf = (chat) => chat.title || "New chat";
let wanted = PAGE_SIZE;

const refresh = coalesced(async () => {
  try {
    const { items, nextCursor } = await readPages(
      CHATS,
      { q: search.query() },
      (read) => read.length < wanted,
    );
    patch(
      rows,
      items.map((chat) => [chat.id, chat, () => row(chat)]),
    );
    for (const chat of items) if (chat.id === id) title.textContent = titleOf(chat);
    const more = nextCursor && button("Show more", showMore, { kind: "quiet" });
    fill(
      foot,
      more,
      !items.length &&
        empty("chat", search.query() ? "No chat matches" : "No chats yet", "Chats are kept apart from mail."),
    );
  } catch (error) {
    fill(foot, failure(error, refresh));
  }
});

function showMore() {
  wanted += PAGE_SIZE;
  return refresh();
}

function row(chat) {
  const unread = chat.unread > 0 && chat.id !== id;
  const line = h(
    "span.row-line",
    unread && h("span.unseen", "Unread: "),
    h("bdi.row-sender", titleOf(chat)),
    h("span.spacer"),
    time(chat.createdAt),
  );
  return h(
    `li.row.plain.${unread ? "unread" : ""}`,
    h("a", { href: `/chat/${chat.id}`, "aria-current": chat.id === id && "true" }, line),
  );
}

/** A chat gets its title from its first message, so one with none is still empty, and is used again. */
async function start({ agentId }) {
  const { items } = await api.get(CHATS);
  const unused = items.find((chat) => chat.agentId === agentId && !chat.title);
  location.assign(`/chat/${(unused ?? (await api.post(CHATS, { agentId }))).id}`);
}

async function newChat() {
  const agents = (await readAll("/api/agents")).filter((agent) => agent.runtime !== "mcp");
  if (!agents.length)
    throw new Error("A chat needs an agent that runs on a model or a webhook. Create one in Settings.");
  if (agents.length === 1) return start({ agentId: agents[0].id });
  const options = agents.map((agent) => [agent.id, agent.name, ""]);
  await dialog("New chat", () => form("Start", start, choices("Agent", "agentId", options, agents[0].id)));
}

async function openChat() {
  const path = `${CHATS}/${id}`;
  const chat = await api.get(path);
  const agent = await api.get(`/api/agents/${chat.agentId}`);
  const talk = conversation({
    id,
    paths: { messages: `${path}/messages`, state: path, cancel: `${path}/cancel` },
    agentName: agent.name,
    label: `Message ${agent.name}`,
    hint: "It can read mail here, but cannot reply to it",
    intro: () =>
      empty("agent", `Ask ${agent.name}`, "For instance, what came in today and what is still open."),
  });
  const markRead = () => document.hidden || api.post(`${path}/read`).then(chatStore.refresh, () => {});
  chatStore.open(id, (event) => {
    talk.receive(event);
    if (event.eventOrigin === "agent") markRead();
  });
  document.addEventListener("visibilitychange", markRead);
  markRead();

  async function remove() {
    if (!(await confirm("Delete this chat?", "Its messages are deleted for good.", "Delete"))) return;
    await api.delete(path);
    location.assign("/chat");
  }
  title.textContent = titleOf(chat);
  const save = h(
    "a.button.quiet.square",
    { href: `${path}/export`, download: "chat.json", "aria-label": "Export", title: "Export" },
    icon("download"),
  );
  const back = iconButton("back", "Back to the list", () => location.assign("/chat"), "back");
  requestAnimationFrame(talk.focus);
  return [
    h(".pane-head.reader-head", back, title, h(".actions", save, iconButton("trash", "Delete chat", remove))),
    talk.element,
  ];
}

const invitation = () =>
  empty(
    "chat",
    "Chat with an agent",
    "Ask about its mail as a whole. Nothing said here is sent to anyone.",
    button("Start a chat", newChat, { kind: "primary" }),
  );
const head = h(".pane-head", menuButton(), h("h1", "Chat"), button("New chat", newChat, { glyph: "plus" }));
const finder = h(".filters", { role: "search" }, h(".search", icon("search"), search.input));

startShell("chat");
setTitle("Chat");
main.classList.toggle("reading", Boolean(id));
fill(
  main,
  h("section.list", { "aria-label": "Chat list" }, head, finder, h(".list-scroll", rows, foot)),
  id ? loaded(openChat, h(".stage")) : h(".stage", invitation()),
);
chatStore.watch(refresh);
refresh();
