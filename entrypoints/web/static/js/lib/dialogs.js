import { h } from "./dom.js";
import { button, iconButton } from "./widgets.js";

/** `content` is given a function that closes it. Resolves with what that was called with. */
export function dialog(title, content, kind = "") {
  return new Promise((resolve) => {
    const close = (result) => {
      resolve(result);
      element.close();
      element.remove();
    };
    const head = h(
      ".dialog-head",
      h("h2", title),
      iconButton("close", "Close", () => close()),
    );
    const element = h(
      `dialog.${kind}`,
      { "aria-label": title, onclose: () => close() },
      head,
      h(".stack", content(close)),
    );
    document.body.append(element);
    element.showModal();
    element.querySelector("input, .actions .button")?.focus();
  });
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
