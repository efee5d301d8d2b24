// The people who share this account.
import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { fullTime } from "../lib/format.js";
import { choices, field, form, input, select } from "../lib/forms.js";
import { table } from "../lib/tables.js";
import { toast, toastError } from "../lib/toasts.js";
import { badge, button, copyable, notice } from "../lib/widgets.js";
import { card } from "../shell/shell.js";
import { removeButton } from "./removal.js";

const PATH = "/api/members";
const ROLES = [
  ["reviewer", "Reviewer", "Works the mail. Cannot open settings, keys or spending."],
  ["admin", "Admin", "Can do all that the owner can, except change or remove the owner."],
];

export async function members(reload) {
  const [{ items }, people] = await Promise.all([api.get(PATH), api.get("/api/people")]);
  const isMe = ({ id }) => id === boot.me.personId;

  async function invite(values) {
    const invitation = await api.post(PATH, values);
    await reload();
    showLink(invitation);
  }

  async function changeRole({ id }, role) {
    await api.patch(`${PATH}/${id}`, { role }).then(() => toast("Role changed"), toastError);
    await reload();
  }

  async function reset({ id, email }) {
    const text = "Their password, browsers and tokens stop working, and you get a new link to pass on.";
    if (await confirm(`Reset the sign-in of ${email}?`, text, "Reset")) showLink(await api.post(`${PATH}/${id}/reset`));
  }

  const role = (member) =>
    member.role === "owner" || isMe(member)
      ? badge(member.role === "owner" ? "Owner" : "Admin")
      : select("role", ROLES, member.role, {
          "aria-label": `Role of ${member.email}`,
          onchange: ({ target }) => changeRole(member, target.value),
        });
  const gone = "They lose access at once, and their threads become unassigned.";
  const actions = (member) =>
    member.role !== "owner" &&
    !isMe(member) &&
    h(
      ".actions.end",
      button("New link", () => reset(member), { "aria-label": `New link for ${member.email}` }),
      removeButton("Remove", member.email, gone, `${PATH}/${member.id}`, reload),
    );
  const columns = [
    ["Person", (each) => [each.email, isMe(each) && " (you)", each.joinedAt === null && h("small", "Has not signed in yet")]],
    ["Role", role],
    ["Actions", actions, "end"],
  ];
  return [
    card("Members", "Each has a sign-in of their own to all of this account's inboxes.", table(columns, [people.items[0], ...items])),
    card(
      "Invite somebody",
      "You get a link to pass on to them.",
      form("Invite", invite, [
        field("Their email address", input("email", { required: true, inputmode: "email" })),
        choices("Role", "role", ROLES, "reviewer"),
      ]),
    ),
  ];
}

function showLink({ email, url, expiresAt }) {
  dialog(`A link for ${email}`, (close) => [
    notice("warn", "lock", `Send it to them now, as it is not shown again. It works once, until ${fullTime(expiresAt)}.`),
    copyable(url, "link"),
    h(".actions.end", button("Done", close, { kind: "primary" })),
  ]);
}
