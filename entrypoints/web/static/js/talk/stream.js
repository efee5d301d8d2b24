// The words that an agent is writing right now. Offsets count code points, and restart with each model call.

export function withPiece(stream, { runId, offset, text }) {
  const continues = offset > 0 && stream?.runId === runId;
  const next = continues ? stream : { runId, text: "", length: 0 };
  if (offset < next.length) return next;
  next.text += (offset > next.length ? "… " : "") + text;
  next.length = offset + [...text].length;
  return next;
}
