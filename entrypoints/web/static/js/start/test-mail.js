// A mail from the owner's own address, which takes the whole way of a real one.
import { api, inboxPath, queryOf } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { fill, h } from "../lib/dom.js";
import { field, form, input } from "../lib/forms.js";
import { linkButton } from "../lib/widgets.js";
import { timeline } from "../mail/timeline.js";
import { inbox } from "../shell/inboxes.js";

export function testMail() {
  const result = h(".stack");
  let watching;
  async function send(values) {
    const mail = await api.post(`${inboxPath(inbox)}/test-mail`, values);
    result.classList.add("trial");
    watching?.stop();
    watching = timeline({ inbox, mailId: mail.id, threadKey: mail.threadKey });
    const href = `/email${queryOf({ tab: "inbox", inbox: inbox.id, email: mail.id, view: "mail" })}`;
    fill(result, watching.element, h(".actions", linkButton("Open the mailbox", href, "primary")));
    result.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }
  const text = h("textarea", {
    name: "text",
    rows: 2,
    required: true,
    value: "Hello. What can you help me with?",
  });
  return [
    form("Send a test mail", send, [
      field("Subject", input("subject", { value: "A test", maxlength: 200 })),
      field("Message", text, `It comes from ${boot.me.email}, and needs neither DNS nor a place on the list.`),
    ]),
    result,
  ];
}
