import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { button } from "../lib/widgets.js";
import { keepUnsent, unsent } from "../shell/unsent.js";

const MAX_LENGTH = 8000;

export function composer({ id, label, hint, send, cancel }) {
  const box = h("textarea", {
    rows: 2,
    placeholder: `${label}…`,
    "aria-label": label,
    value: unsent(id)?.text,
  });
  const problem = h("p.form-error", { role: "alert", hidden: true });
  const stop = button("Stop", cancel, { glyph: "stop", hidden: true });
  const submit = button("", post, { kind: "primary.square", glyph: "up", "aria-label": "Send to the agent" });
  // Sending the same text again after a failure is the same message, and is charged once.
  let key = unsent(id)?.key ?? newKey();
  let wasOffline = false;

  async function post() {
    const text = box.value;
    if (!text.trim() || !checkLength()) return;
    try {
      await send({ text, idempotencyKey: key });
      box.value = box.value.startsWith(text) ? box.value.slice(text.length) : box.value;
      edited();
    } catch (error) {
      problem.textContent = error.message;
      problem.hidden = false;
      wasOffline = error.code === "offline";
      if (wasOffline) addEventListener("online", reconnected, { once: true });
    }
  }

  function reconnected() {
    if (wasOffline) problem.textContent = "This was not sent. The connection is back, so you can send it now.";
    wasOffline = false;
  }

  function edited() {
    key = newKey();
    checkLength();
    keepUnsent(id, { text: box.value, key });
  }

  function checkLength() {
    const { length } = [...box.value];
    wasOffline = false;
    const fits = length <= MAX_LENGTH;
    const advice = "Shorten it, or send it in parts.";
    problem.textContent = fits ? "" : `This has ${number(length)} characters, and at most ${number(MAX_LENGTH)} fit. ${advice}`;
    problem.hidden = fits;
    return fits;
  }

  checkLength();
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
    reconnected,
    focus: () => box.focus(),
  };
}

function newKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
