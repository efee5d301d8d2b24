// Web addresses in untrusted text. A link's text is its own address, so it cannot be dressed up.
import { h } from "./dom.js";

const CANDIDATE = /(https?:\/\/[^\s<>"\u3000-\u303f\uff00-\uffef]{1,2000})/i;
// No login before the host, and no letters in it that could pass for others.
const ADDRESS = /^https?:\/\/[a-z\d.-]+(:\d+)?([/?#][!-~\p{L}\p{N}]*)?$/iu;

/** The text as strings and links. */
export function linked(text) {
  return text.split(CANDIDATE).flatMap((piece, at) => {
    const href = at % 2 ? withoutPunctuation(piece) : "";
    if (!ADDRESS.test(href)) return piece;
    return [h("a", { href, target: "_blank", rel: "noopener noreferrer", dir: "ltr" }, href), piece.slice(href.length)];
  });
}

function withoutPunctuation(address) {
  const marks = `.,;:!?'*]»”’${address.includes("(") ? "" : ")"}`;
  let end = address.length;
  while (marks.includes(address[end - 1])) end--;
  return address.slice(0, end);
}
