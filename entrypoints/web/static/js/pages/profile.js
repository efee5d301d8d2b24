// What is each person's own, whatever their role.
import { boot } from "../lib/boot.js";
import { h } from "../lib/dom.js";
import { linkButton, loaded, notice } from "../lib/widgets.js";
import { account } from "../settings/account.js";
import { showPage, startShell } from "../shell/shell.js";

const ROLES = { owner: "the owner", admin: "an admin", reviewer: "a reviewer" };

function password(reload) {
  const { email, role, hasPassword } = boot.me;
  const advice = hasPassword ? "" : " Set a password, so that you can sign in again without a new link.";
  const text = `You are signed in as ${email}, ${ROLES[role]} of this account.${advice}`;
  return [notice("info", "info", text, [linkButton("Go to the mailbox", "/email")]), account(reload)];
}

startShell("account");
showPage("Your sign-in", h(".stack", loaded(password)));
