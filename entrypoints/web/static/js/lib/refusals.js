// The API words a refusal for programs, and names fields as JSON does. This words it for people.
import { words } from "./format.js";

const PREDICATE = /^(must|may|cannot|could|is|are|was|has|needs|takes|does|goes|belongs) /;
const HOW_TO_CONFIRM = / Send \w+: true to [^.]*\.$/;

/** `label` is what the form calls the field. */
export function inWords(message, field, label) {
  if (!field || !message.startsWith(`${field}: `)) return message.replace(HOW_TO_CONFIRM, "");
  const problem = message.slice(field.length + 2).replace(/\.?$/, ".");
  const [, step, name] = field.match(/^(?:steps\[(\d+)\]\.)?(.*)/s);
  const subject = `${step ? `In step ${Number(step) + 1}, ` : ""}“${label ?? fieldName(name)}”`;
  return PREDICATE.test(problem) ? `${subject} ${problem}` : `${subject}: ${problem}`;
}

export function fieldName(path) {
  if (path.startsWith("allowlist")) return "Allowed senders";
  return words(path.replace(/\[\d+\]/g, "") || "field").replace(/\b(url|id)\b/gi, (word) => word.toUpperCase());
}
