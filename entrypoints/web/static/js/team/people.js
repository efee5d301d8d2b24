// The owner and the members, kept up to date.
import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { coalesced } from "../lib/timing.js";
import { onTeam } from "../shell/events.js";

const watchers = new Set();
let people = boot.people ?? [];

export const everybody = () => people;
export const isTeam = () => people.length > 1;
export const isMe = (id) => id === boot.me.personId;
export const emailOf = (id) => people.find((each) => each.id === id)?.email;

export function watchPeople(watcher) {
  watchers.add(watcher);
  return () => watchers.delete(watcher);
}

const refresh = coalesced(async () => {
  people = (await api.get("/api/people").catch(() => ({ items: people }))).items;
  watchers.forEach((watcher) => watcher());
});

onTeam(({ type }) => type !== "presence" && refresh());
