// Keys for moving about. None of them sends a reply or releases mail.
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { toastError } from "../lib/toasts.js";

const TYPING = "input:not([type=checkbox]), textarea, select";

/** Shortcuts are [key, meaning, work]. Returns a function that shows them. */
export function bindShortcuts(shortcuts) {
  const rows = () =>
    all.map(([key, meaning]) => [h("dt", h("kbd", key === "Escape" ? "Esc" : key)), h("dd", meaning)]);
  const help = () => void dialog("Keyboard shortcuts", () => h("dl.shortcuts", rows()));
  const all = [...shortcuts, ["?", "Show this list", help]];

  document.addEventListener("keydown", (event) => {
    if (
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      document.querySelector("dialog[open], .drawer-open")
    )
      return;
    if (event.target.matches(TYPING)) return event.key === "Escape" && event.target.blur();
    const work = all.find(([key]) => key === event.key)?.[2];
    if (!work) return;
    event.preventDefault();
    Promise.resolve(work()).catch(toastError);
  });
  return help;
}
