// What a page leaves out for a reviewer. The server refuses it all the same.
import { boot } from "../lib/boot.js";

export const canManage = boot.me.role !== "reviewer";

const ADMIN_PAGES = /^\/(settings|spending|start|knowledge|chat)\b/;

/** Of some buttons, those that do not lead to a page that would refuse this person. */
export const reachable = (buttons) =>
  buttons.filter((each) => each && (canManage || !ADMIN_PAGES.test(each.getAttribute("href") ?? "")));
