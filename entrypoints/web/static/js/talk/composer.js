import { h } from "../lib/dom.js";
import { button } from "../lib/widgets.js";

const MAX_LENGTH = 8000;
// Unsent text outlives a look at another thread.
const unsent = new Map();

export function composer({ id, label, hint, send, cancel }) {
  const box = h("textarea", {
    rows: 2,
    maxlength: MAX_LENGTH,
    placeholder: `${label}…`,
    "aria-label": label,
    value: unsent.get(id),
  });
  const problem = h("p.form-error", { role: "alert", hidden: true });
  const stop = button("Stop", cancel, { glyph: "stop", hidden: true });
  const submit = button("", post, { kind: "primary.square", glyph: "up", "aria-label": "Send to the agent" });
  // Sending the same text again after a failure is the same message, and is charged once.
  let key = newKey();

  async function post() {
    const text = box.value;
    if (!text.trim()) return;
    problem.hidden = true;
    try {
      await send({ text, idempotencyKey: key });
      box.value = box.value.startsWith(text) ? box.value.slice(text.length) : box.value;
      edited();
    } catch (error) {
      problem.textContent = error.message;
      problem.hidden = false;
    }
  }

  function edited() {
    key = newKey();
    unsent.set(id, box.value);
  }

  box.addEventListener("input", edited);
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit.click();
  });
  return {
    element: h(
      ".composer",
      problem,
      h(".composer-box", box, h(".composer-bar", h("small", hint), stop, submit)),
    ),
    showStop: (running) => (stop.hidden = !running),
    focus: () => box.focus(),
  };
}

function newKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
