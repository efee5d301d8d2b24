// Plain conversations and their unread counts. Nothing about mail comes here.
import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { coalesced } from "../lib/timing.js";
import { toast } from "../lib/toasts.js";
import { canManage } from "../team/role.js";

const watchers = new Set();
let open = null;
// What is replayed before the first "ready" is no news: the first load covers it.
let live = false;

export const chatStore = {
  unread: 0,

  watch: (watcher) => watchers.add(watcher),

  refresh: coalesced(async () => {
    const page = canManage && (await api.get("/api/conversations").catch(() => null));
    if (page) chatStore.unread = page.items.reduce((sum, chat) => sum + chat.unread, 0);
    watchers.forEach((watcher) => watcher());
  }),

  open(id, listener) {
    open = { id, listener };
  },

  receive(event) {
    const isOpen = open?.id === event.conversationId;
    if (isOpen) open.listener(event);
    if (event.type !== "message" || !live) return;
    chatStore.refresh();
    if (!isOpen && event.eventOrigin === "agent") {
      toast(h("a", { href: `/chat/${event.conversationId}` }, "The agent answered in a chat"));
    }
  },

  resync(event) {
    live = true;
    open?.listener(event);
    chatStore.refresh();
  },
};
