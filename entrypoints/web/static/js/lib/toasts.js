import { h, icon } from "./dom.js";

const MOST = 3;

export function toast(content, { failed = false, undo } = {}) {
  const shelf = document.getElementById("toasts");
  const element = h(
    failed ? ".toast.failed" : ".toast",
    icon(failed ? "alert" : "check"),
    h("span", content),
    undo && h("button", { type: "button", onclick: takeBack }, "Undo"),
  );
  function takeBack() {
    element.remove();
    undo().catch(toastError);
  }
  shelf.append(element);
  if (shelf.children.length > MOST) shelf.firstElementChild.remove();
  setTimeout(() => element.remove(), failed || undo ? 9000 : 4000);
}

export const toastError = (error) => toast(error.message, { failed: true });
