// Parts of the settings that follow changes made elsewhere.
import { inboxPath } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { recordForm, saveEdit } from "../lib/edits.js";
import { toast } from "../lib/toasts.js";
import { inbox, updateInbox, watchInbox } from "../shell/inboxes.js";

/** Drawn again whenever what `shows` gives has changed. */
export function inboxPart(shows, draw) {
  const element = h(".stack");
  const redraw = () => patch(element, [["part", shows(), draw]]);
  watchInbox(redraw);
  redraw();
  return element;
}

export async function editInbox(seen, wanted, options) {
  const saved = await saveEdit(inboxPath(inbox), seen, wanted, options);
  updateInbox(saved);
  return saved;
}

/** Its controls are named after the inbox's settings. */
export function inboxForm(label, fields, edit = editInbox) {
  const save = (seen, values) => edit(seen, values).then((saved) => (toast("Saved"), saved));
  const { element, follow } = recordForm(label, inbox, save, fields);
  watchInbox(() => follow(inbox));
  return element;
}
