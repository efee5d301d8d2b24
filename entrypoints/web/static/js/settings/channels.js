// How the sources and the transport fare.
import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { fullTime } from "../lib/format.js";
import { table } from "../lib/tables.js";
import { badge } from "../lib/widgets.js";
import { card } from "../shell/shell.js";

function state({ failing, problem, lastSuccessAt }) {
  if (failing) return badge("Failing", "bad");
  if (problem) return badge("Last try failed", "warn");
  return lastSuccessAt ? badge("Working", "good") : badge("Not used yet");
}

export async function channels() {
  const columns = [
    ["Name", (each) => [each.name, h("small", each.kind === "source" ? "Brings mail in" : "Sends replies")]],
    ["State", (each) => [state(each), each.problem && h("small", each.problem)]],
    ["Last success", (each) => (each.lastSuccessAt ? fullTime(each.lastSuccessAt) : "Never"), "muted.end"],
  ];
  return card(
    "Mail in and out",
    "These are set in MAILWARD_SOURCES and MAILWARD_TRANSPORT. The command mailward doctor tries each login.",
    table(columns, (await api.get("/api/admin/channels")).items, "No worker has started yet."),
  );
}
