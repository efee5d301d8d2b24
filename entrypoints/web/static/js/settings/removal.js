import { api } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { button } from "../lib/widgets.js";

/** A button that asks, deletes what is at the path, and draws the page again. */
export function removeButton(verb, what, consequence, path, reload) {
  return button(
    verb,
    async () => {
      if (!(await confirm(`${verb} ${what}?`, consequence, verb))) return;
      await api.delete(path);
      await reload();
    },
    { "aria-label": `${verb} ${what}` },
  );
}
