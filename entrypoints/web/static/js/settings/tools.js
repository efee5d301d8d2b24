import { api, inboxPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form, input } from "../lib/forms.js";
import { liveTable } from "../lib/tables.js";
import { secret } from "../lib/widgets.js";
import { onSettings } from "../shell/events.js";
import { inbox } from "../shell/inboxes.js";
import { card } from "../shell/shell.js";
import { removeButton } from "./removal.js";

export async function tools() {
  const path = `${inboxPath(inbox)}/tools`;
  const reload = () => list.refresh();
  const columns = [
    [
      "Tool",
      (tool) => [
        h("code", `lookup_${tool.name}`),
        h("small", tool.description),
        h("small", tool.url),
        secret(tool.secret),
      ],
    ],
    [
      "Actions",
      (tool) =>
        removeButton("Remove", tool.name, "The agent can no longer call it.", `${path}/${tool.id}`, reload),
      "end",
    ],
  ];
  const about =
    "A look-up lets the agent ask your own service about the sender, such as for their orders. Mailward fills in the verified address, so the agent cannot ask about anyone else." +
    (inbox.runtime === "mcp" ? " Your agent can use one only in a thread that it has claimed." : "");
  const list = await liveTable(path, columns, "No tools yet.", { limit: null });
  onSettings("tools", reload);
  async function add(tool, element) {
    await api.post(path, tool);
    element.reset();
    await reload();
  }
  return [
    card("Look-up tools", about, list.element),
    card(
      "Add a tool",
      null,
      form("Add tool", add, [
        field("Name", input("name", { required: true, maxlength: 40, placeholder: "orders" })),
        field(
          "Description",
          input("description", {
            required: true,
            maxlength: 500,
            placeholder: "The sender's recent orders and their status.",
          }),
          "Tells the model when to use it.",
        ),
        field(
          "URL",
          input("url", { type: "url", required: true, placeholder: "https://shop.example.com/lookup" }),
          "It gets a signed POST.",
        ),
      ]),
    ),
  ];
}
