// The words that an agent is writing right now. Offsets count code points, and restart with each model call.
import { h } from "../lib/dom.js";

/** The rest of its Markdown is shown once the text is whole. */
export function emboldened(text) {
  return text.split(/(?<!\w)\*\*(?=\S)([^*\n]+)(?:\*\*|\*?$)/).map((piece, at) => (at % 2 ? h("strong", piece) : piece));
}

export function withPiece(stream, { runId, offset, text }) {
  const continues = offset > 0 && stream?.runId === runId;
  const next = continues ? stream : { runId, text: "", length: 0 };
  if (offset < next.length) return next;
  next.text += (offset > next.length ? "… " : "") + text;
  next.length = offset + [...text].length;
  return next;
}
