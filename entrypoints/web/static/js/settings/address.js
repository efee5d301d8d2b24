import { api, inboxPath } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h, icon } from "../lib/dom.js";
import { counted, fullTime, number } from "../lib/format.js";
import { form, input } from "../lib/forms.js";
import { table } from "../lib/tables.js";
import { coalesced, debounced } from "../lib/timing.js";
import { toast } from "../lib/toasts.js";
import { badge, button, copyable } from "../lib/widgets.js";
import { onSettings } from "../shell/events.js";
import { inbox, updateInbox } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";
import { inboxPart } from "./following.js";

const OBJECTIONS = {
  invalid: "Use 8 to 32 letters, digits and single underscores, starting with a letter.",
  reserved: "That name is reserved.",
  taken: "That name is taken.",
};
const TYPING_MS = 350;

const check = (slug) => api.get("/api/email-inboxes/address-check", { slug, agentId: inbox.agentId });
// What a change costs the inbox is told from its present state, even if the socket is down.
const readInbox = () => api.get(inboxPath(inbox)).then(updateInbox);
const priced = (price) => (price ? counted(price, "paid point") : "nothing");

function loss(taking) {
  const paid = inbox.isCustom
    ? " You paid for that name and get no refund, but can take it back free while it is in the history."
    : "";
  return `${inbox.address} stops receiving mail at once, and nothing is forwarded.${paid} ${freed(taking)}`;
}

/** Taking a name back out of the history makes room in it, so that none leaves. */
function freed(taking) {
  if (!inbox.freedNext || inbox.addressHistory.some(({ slug }) => slug === taking)) return "";
  return `Your paid name ${inbox.freedNext} then leaves the history. Anybody can buy it, and would get its mail.`;
}

export async function address() {
  const own = {};
  const readOwn = coalesced(async () => {
    const [points, held] = await Promise.all([api.get("/api/points"), api.get("/api/email-inboxes/held-addresses")]);
    Object.assign(own, { points, held: held.items });
    updateInbox({});
  });
  await readOwn();
  for (const subject of ["agents", "money", "limits"]) onSettings(subject, () => readOwn().catch(() => {}));

  async function move(action, body) {
    updateInbox(await api.post(`${inboxPath(inbox)}/${action}`, body));
    toast(`The address is now ${inbox.address}`);
    buying.reset();
    await readOwn();
  }

  async function claim(typed) {
    const [{ slug, price, reason }] = await Promise.all([check(typed), readInbox()]);
    if (reason) throw new Error(OBJECTIONS[reason]);
    if (`${slug}@${boot.me.domain}` === inbox.address) throw new Error("That is already the address.");
    const label = price ? `Buy for ${counted(price, "point")}` : "Take it";
    if (
      await confirm(
        `Change to ${slug}@${boot.me.domain}?`,
        `It costs ${priced(price)}. ${loss(slug)}`,
        label,
        "primary",
      )
    )
      await move("address", { slug });
  }

  async function rotate() {
    await readInbox();
    const title = inbox.isCustom ? "Give up your custom address?" : "Take a new random address?";
    if (await confirm(title, loss(), "Change the address"))
      await move("rotate", { confirmCustomLoss: inbox.isCustom });
  }

  const history = [
    ["Address", (old) => [old.address, " ", old.isCustom && badge("Custom")]],
    ["Retired", (old) => fullTime(old.retiredAt), "muted.optional"],
    ["Actions", (old) => old.isCustom && button("Take back", () => claim(old.slug)), "end"],
  ];
  const held = [
    ["Address", (each) => each.address],
    ["Actions", (each) => button("Use it", () => claim(each.slug), { "aria-label": `Use ${each.address}` }), "end"],
  ];
  const current = () =>
    card(
      "Address",
      `Mail to this address reaches ${inbox.name}.`,
      copyable(inbox.address, "address"),
      inbox.aliases.length > 0 && h("p.muted", `It also receives mail for ${inbox.aliases.join(", ")}.`),
      h(".actions", button("New random address", rotate, { glyph: "retry" })),
    );
  const terms = () =>
    `A name costs ${priced(own.points.prices.vanityAddressPrice)}, once. You have ${counted(own.points.paid, "paid point")}.`;
  const former = () =>
    h(".stack", [
      own.held.length > 0 &&
        card(
          "Held for you",
          "The paid names of inboxes that you deleted. Mail to them is refused. Only you can use them, and for nothing.",
          table(held, own.held),
        ),
      card(
        "History",
        "The last ten addresses. Mail to them is refused, and nobody else can take them.",
        table(history, inbox.addressHistory, "This inbox has had no other address."),
      ),
    ]);
  const buying = claimForm(own, claim);
  return [
    inboxPart(() => [inbox.name, inbox.address, inbox.aliases], current),
    card("Custom address", null, inboxPart(terms, () => h("p.muted", terms())), buying),
    inboxPart(() => [inbox.addressHistory, own.held], former),
  ];
}

function claimForm(own, claim) {
  const name = input("slug", {
    required: true,
    maxlength: 200,
    spellcheck: "false",
    autocapitalize: "none",
    placeholder: "order_desk",
    "aria-label": "Custom name",
    "aria-describedby": "verdict",
  });
  const verdict = h("p.verdict", { id: "verdict", role: "status" }, OBJECTIONS.invalid);
  const element = form(
    "Get this address",
    ({ slug }) => claim(slug),
    h(".field", h(".suffixed", name, h("span", `@${boot.me.domain}`)), verdict),
  );

  function say(tone, text) {
    verdict.dataset.tone = tone;
    fill(verdict, tone && icon(tone === "good" ? "check" : "alert"), text);
    element.querySelector(".primary").disabled = tone === "bad";
  }

  async function look() {
    const typed = name.value;
    if (!typed.trim()) return say("", OBJECTIONS.invalid);
    const { reason, price, message } = await check(typed).catch((error) => error);
    if (typed !== name.value) return;
    if (message) say("", message);
    else if (reason) say("bad", OBJECTIONS[reason]);
    else if (price > own.points.paid)
      say(
        "bad",
        `Available, but you are ${counted(price - own.points.paid, "paid point")} short of ${number(price)}. Free points cannot pay for it.`,
      );
    else say("good", `Available. It costs ${priced(price)}.`);
  }
  name.addEventListener("input", () => say("", "Checking…"));
  name.addEventListener("input", debounced(look, TYPING_MS));
  element.addEventListener("reset", () => say("", OBJECTIONS.invalid));
  return element;
}
