// What a page leaves out for a reviewer. The server refuses it all the same.
import { boot } from "../lib/boot.js";

export const canManage = boot.me.role !== "reviewer";

export const mayOpen = (href) => canManage || /^\/(email|account|alerts|report|api)\b/.test(href);

/** Of some buttons, those that do not lead to a page that would refuse this person. */
export const reachable = (buttons) =>
  buttons.filter((each) => each && (each.origin !== location.origin || mayOpen(each.pathname)));
