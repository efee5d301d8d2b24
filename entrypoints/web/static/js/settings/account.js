import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { h } from "../lib/dom.js";
import { saveEdit } from "../lib/edits.js";
import { field, form, input } from "../lib/forms.js";
import { toast } from "../lib/toasts.js";
import { card } from "../shell/shell.js";

export const ADDRESS_USE = "You sign in with it, and your alerts go to it.";

export function ownAddressForm(reload) {
  const { me } = boot;
  async function save({ email, currentPassword }) {
    me.email = (await saveEdit("/api/me", me, { email }, { also: { currentPassword } })).email;
    toast("Address saved");
    await reload();
  }
  const secret = { type: "password", required: true, autocomplete: "current-password" };
  return form("Change address", save, [
    field("Email address", input("email", { inputmode: "email", required: true, value: me.email })),
    me.hasPassword && field("Current password", input("currentPassword", secret)),
  ]);
}

export function passwordForm(reload) {
  const { me, minPasswordLength } = boot;
  const box = (name, autocomplete, more) =>
    input(name, { type: "password", required: true, autocomplete, ...more });

  async function save({ currentPassword, password, again }) {
    if (password !== again) throw new Error("The two new passwords differ.");
    await api.post("/password", { currentPassword, password });
    me.hasPassword = true;
    toast("Password saved");
    await reload();
  }
  const forgotten =
    me.role === "owner"
      ? ["Forgotten? Run ", h("code", "mailward owner password"), " on the server."]
      : "Forgotten? Ask the owner or an admin for a new link.";
  return form("Save password", save, [
    input("username", { autocomplete: "username", value: me.email, hidden: true }),
    me.hasPassword && field("Current password", box("currentPassword", "current-password"), forgotten),
    field(
      "New password",
      box("password", "new-password", { minlength: minPasswordLength }),
      `At least ${minPasswordLength} characters.`,
    ),
    field("New password again", box("again", "new-password")),
  ]);
}

export function account(reload) {
  const { hasPassword, email } = boot.me;
  const about = `${hasPassword ? "You sign" : "With a password, you can sign"} in as ${email}. Saving one signs out your other browsers.`;
  return card("Password", about, passwordForm(reload));
}
