// A box that searches while one types. The word being typed is asked for as a prefix.
import { h } from "./dom.js";
import { debounced } from "./timing.js";

const TYPING_MS = 200;
const LONGEST_QUERY = 256;

export function searchBox(label, onSearch) {
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    title: 'Words, "a phrase", the start of a word*, or from:name',
    maxlength: LONGEST_QUERY - 1,
  });
  const query = () => input.value.trim() + (/[\p{L}\p{M}\p{N}]$/u.test(input.value) ? "*" : "");
  input.addEventListener("input", debounced(() => onSearch(query()), TYPING_MS));
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing || !input.value) return;
    input.value = "";
    onSearch("");
  });
  let shown = "";
  return {
    input,
    query,
    // A redraw with the same query must leave alone what has been typed since.
    show(asked) {
      if (asked !== shown && asked !== query()) input.value = asked.replace(/\*$/, "");
      shown = asked;
    },
  };
}
