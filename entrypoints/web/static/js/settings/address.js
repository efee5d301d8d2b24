import { api, inboxPath } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h, icon } from "../lib/dom.js";
import { counted, fullTime, number } from "../lib/format.js";
import { form, input } from "../lib/forms.js";
import { table } from "../lib/tables.js";
import { debounced } from "../lib/timing.js";
import { toast } from "../lib/toasts.js";
import { badge, button, copyable } from "../lib/widgets.js";
import { inbox, updateInbox } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";

const OBJECTIONS = {
  invalid: "Use 8 to 32 letters, digits and single underscores, starting with a letter.",
  reserved: "That name is reserved.",
  taken: "That name is taken.",
};
const TYPING_MS = 350;

const check = (slug) => api.get("/api/email-inboxes/address-check", { slug, agentId: inbox.agentId });
const priced = (price) => (price ? counted(price, "paid point") : "nothing");

function loss() {
  const paid = inbox.isCustom
    ? " You paid for that name and get no refund, but can take it back free while it is in the history."
    : "";
  return `${inbox.address} stops receiving mail at once, and nothing is forwarded.${paid}`;
}

export async function address(reload) {
  const points = await api.get("/api/points");

  async function move(action, body) {
    updateInbox(await api.post(`${inboxPath(inbox)}/${action}`, body));
    toast(`The address is now ${inbox.address}`);
    await reload();
  }

  async function claim(typed) {
    const { slug, price, reason } = await check(typed);
    if (reason) throw new Error(OBJECTIONS[reason]);
    if (`${slug}@${boot.me.domain}` === inbox.address) throw new Error("That is already the address.");
    const label = price ? `Buy for ${counted(price, "point")}` : "Take it";
    if (
      await confirm(
        `Change to ${slug}@${boot.me.domain}?`,
        `It costs ${priced(price)}. ${loss()}`,
        label,
        "primary",
      )
    )
      await move("address", { slug });
  }

  async function rotate() {
    const title = inbox.isCustom ? "Give up your custom address?" : "Take a new random address?";
    if (await confirm(title, loss(), "Change the address"))
      await move("rotate", { confirmCustomLoss: inbox.isCustom });
  }

  const history = [
    ["Address", (old) => [old.address, " ", old.isCustom && badge("Custom")]],
    ["Retired", (old) => fullTime(old.retiredAt), "muted.optional"],
    ["Actions", (old) => old.isCustom && button("Take back", () => claim(old.slug)), "end"],
  ];
  const aliases =
    inbox.aliases.length > 0 && h("p.muted", `It also receives mail for ${inbox.aliases.join(", ")}.`);
  const terms = `A name costs ${priced(points.prices.vanityAddressPrice)}, once. You have ${counted(points.paid, "paid point")}.`;
  return [
    card(
      "Address",
      `Mail to this address reaches ${inbox.name}.`,
      copyable(inbox.address, "address"),
      aliases,
      h(".actions", button("New random address", rotate, { glyph: "retry" })),
    ),
    card("Custom address", terms, claimForm(points, claim)),
    card(
      "History",
      "The last ten addresses. Mail to them is refused, and nobody else can take them.",
      table(history, inbox.addressHistory, "This inbox has had no other address."),
    ),
  ];
}

function claimForm(points, claim) {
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
    else if (price > points.paid)
      say(
        "bad",
        `Available, but you are ${counted(price - points.paid, "paid point")} short of ${number(price)}. Free points cannot pay for it.`,
      );
    else say("good", `Available. It costs ${priced(price)}.`);
  }
  name.addEventListener("input", () => say("", "Checking…"));
  name.addEventListener("input", debounced(look, TYPING_MS));
  return element;
}
