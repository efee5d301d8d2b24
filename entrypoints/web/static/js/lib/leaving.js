// Asks before a page is left while one of its forms holds something that is not saved.
import { confirm } from "./dialogs.js";
import { plainClick } from "./dom.js";
import { isUnsaved } from "./forms.js";

export function askBeforeLeaving() {
  let agreed = false;
  const unsaved = () => !agreed && [...document.forms].find(isUnsaved);
  addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
  // The browser's own question cannot say which form it is about, and an iPhone does not ask it.
  addEventListener("click", async (event) => {
    const link = event.target.closest("a[href]:not([target], [download], [href^='#'])");
    const form = link && plainClick(event) && !event.defaultPrevented && unsaved();
    if (!form) return;
    event.preventDefault();
    form.scrollIntoView({ block: "center" });
    const name = form.querySelector("label > span, legend")?.textContent;
    const text = `What you entered in the form${name ? ` with “${name}”` : ""} is not saved, and would be lost.`;
    agreed = await confirm("Leave without saving?", text, "Leave");
    if (agreed) location.assign(link.href);
  });
}
