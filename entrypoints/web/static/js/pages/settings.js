import { boot } from "../lib/boot.js";
import { h } from "../lib/dom.js";
import { askBeforeLeaving } from "../lib/leaving.js";
import { empty, loaded } from "../lib/widgets.js";
import { account } from "../settings/account.js";
import { address } from "../settings/address.js";
import { agents } from "../settings/agents.js";
import { behaviour } from "../settings/behaviour.js";
import { channels } from "../settings/channels.js";
import { keys, tokens } from "../settings/keys.js";
import { limits } from "../settings/limits.js";
import { members } from "../settings/members.js";
import { audit, suppressions } from "../settings/records.js";
import { rehearsal } from "../settings/rehearsal.js";
import { senders } from "../settings/senders.js";
import { tools } from "../settings/tools.js";
import { workflows } from "../settings/workflows.js";
import { inbox, settingsUrl } from "../shell/inboxes.js";
import { setTitle, showPage, startShell } from "../shell/shell.js";

const GROUPS = [
  inbox && [
    "This inbox",
    {
      address: ["Address", address],
      senders: ["Allowed senders", senders],
      behaviour: ["Behaviour", behaviour],
      rehearsal: ["Rehearsal", rehearsal],
      tools: ["Tools", tools],
      keys: ["Keys and MCP", keys],
    },
  ],
  [
    "Your account",
    {
      agents: ["Agents", agents],
      members: ["Members", members],
      workflows: ["Workflows", workflows],
      suppressions: ["Suppressions", suppressions],
      tokens: ["API tokens", tokens],
      account: ["Password", account],
      audit: ["Audit trail", audit],
    },
  ],
  boot.me.isOperator && ["Server", { limits: ["Prices and limits", limits], channels: ["Mail in and out", channels] }],
].filter(Boolean);

const sections = new Map(GROUPS.flatMap(([, group]) => Object.entries(group)));
const current = location.pathname.split("/")[2] ?? [...sections.keys()][0];
const [title, draw] = sections.get(current) ?? [
  "Not found",
  () => empty("search", "Not found", "There are no such settings."),
];

const link = ([name, [label]]) =>
  h("a", { href: settingsUrl(name), "aria-current": name === current && "page" }, label);
const menu = h(
  "nav.nav.sections",
  { "aria-label": "Settings" },
  GROUPS.map(([name, group]) => [h("p", name), Object.entries(group).map(link)]),
);

startShell("settings");
askBeforeLeaving();
showPage("Settings", h(".settings-layout", menu, loaded(draw)));
setTitle(title);
menu.scrollLeft = (menu.querySelector("[aria-current]")?.offsetLeft ?? 0) - menu.clientWidth / 3;
