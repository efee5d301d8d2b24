// Asks for what the first owner lacks: an address that alerts can reach, and a password.
import { boot } from "../lib/boot.js";
import { h, patch } from "../lib/dom.js";
import { notice } from "../lib/widgets.js";
import { ownAddressForm, passwordForm } from "../settings/account.js";

export function signIn() {
  const { me } = boot;
  const element = h(".stack");
  function address() {
    if (me.role !== "owner" || me.email !== `owner@${me.domain}`)
      return h("p", `You sign in as ${me.email}, and `, h("a", { href: "/alerts" }, "alerts"), " go there.");
    const text = `Your address is ${me.email}, which Mailward starts with. Unless you read mail there, enter your own, or you will not hear when a customer waits for you.`;
    return h(".stack", notice("warn", "alert", text), ownAddressForm(draw));
  }
  function password() {
    if (me.hasPassword) return h("p.muted", "Your password is set.");
    return h(".stack", h("p", "Set a password, so that you can sign in again without a new link."), passwordForm(draw));
  }
  function draw() {
    patch(element, [
      ["address", [me.email, me.hasPassword], address],
      ["password", [me.email, me.hasPassword], password],
    ]);
  }
  draw();
  return element;
}
