// What was typed and not yet sent. It lasts as long as the tab, and only for the person who typed it.
import { boot } from "../lib/boot.js";

const PREFIX = "unsent:";
const mine = `${PREFIX}${boot.me.personId}:`;

const shownHere = new Set();

export function unsent(id) {
  shownHere.add(id);
  return JSON.parse(sessionStorage.getItem(mine + id));
}

/** The texts of the conversations that this page has shown. */
export const unsentHere = () => [...shownHere].map((id) => unsent(id)?.text).filter(Boolean);

export function keepUnsent(id, posting) {
  sessionStorage.removeItem(mine + id);
  if (posting.text) sessionStorage.setItem(mine + id, JSON.stringify(posting));
}

export function forgetUnsent({ exceptMine = false } = {}) {
  for (const key of Object.keys(sessionStorage))
    if (key.startsWith(PREFIX) && !(exceptMine && key.startsWith(mine))) sessionStorage.removeItem(key);
}
