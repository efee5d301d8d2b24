import { h } from "./dom.js";
import { button, iconButton } from "./widgets.js";

const TYPED = "textarea, input:not([type=radio], [type=checkbox], [type=search], [readonly])";

/**
 * `content` is given a function that closes it. Resolves with what that was called with.
 * Esc and the close button ask first if the dialog has text fields and something in it was changed.
 */
export function dialog(title, content, kind = "") {
  return new Promise((resolve) => {
    const close = (result) => {
      resolve(result);
      element.remove();
      opener?.focus({ preventScroll: true });
    };
    async function dismiss() {
      const changed = hasText && entries(element) !== untouched;
      if (!changed || (await confirm("Discard what you wrote?", "It has not been saved.", "Discard"))) close();
    }
    // A browser lets a page refuse only the first of several presses of Esc, so the dialog is opened again.
    function onclose() {
      if (!element.isConnected) return;
      element.showModal();
      dismiss();
    }
    function oncancel(event) {
      if (event.target !== element || !event.cancelable) return;
      event.preventDefault();
      dismiss();
    }
    const opener = document.activeElement;
    const element = h(
      `dialog.${kind}`,
      { "aria-label": title, onclose, oncancel },
      h(".dialog-head", h("h2", title), iconButton("close", "Close", dismiss)),
      h(".stack", content(close)),
    );
    const [hasText, untouched] = [Boolean(element.querySelector(TYPED)), entries(element)];
    document.body.append(element);
    element.showModal();
    element.querySelector("input, .actions .button")?.focus();
  });
}

function entries(element) {
  const controls = [...element.querySelectorAll("input, textarea, select")];
  return JSON.stringify(controls.map(({ name, value, checked }) => [name, value, checked]));
}

export function confirm(title, text, label, kind = "danger") {
  return dialog(title, (close) => [
    h("p.muted", text),
    h(
      ".actions.end",
      button("Cancel", () => close(false)),
      button(label, () => close(true), { kind }),
    ),
  ]);
}
