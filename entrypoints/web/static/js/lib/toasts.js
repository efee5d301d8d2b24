import { h, icon } from "./dom.js";

const MOST = 3;

export function toast(content, { failed = false } = {}) {
  const shelf = document.getElementById("toasts");
  const element = h(
    failed ? ".toast.failed" : ".toast",
    icon(failed ? "alert" : "check"),
    h("span", content),
  );
  shelf.append(element);
  if (shelf.children.length > MOST) shelf.firstElementChild.remove();
  setTimeout(() => element.remove(), failed ? 9000 : 4000);
}

export const toastError = (error) => toast(error.message, { failed: true });
