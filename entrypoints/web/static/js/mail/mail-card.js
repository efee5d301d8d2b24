import { inboxPath } from "../lib/api.js";
import { fill, h, icon } from "../lib/dom.js";
import { fullTime, mailbox, senderName, size, straight, words } from "../lib/format.js";
import { avatar, badge, facts, time } from "../lib/widgets.js";
import { mailBody } from "./mail-body.js";

const PROOFS = {
  dkim: "DKIM",
  spf: "SPF",
  provider: "the mail provider",
  trusted_receiver: "a trusted receiver",
  arc: "a trusted ARC seal",
};

export function mailCard(mail, inbox) {
  const path = `${inboxPath(inbox)}/emails/${mail.id}`;
  const name = senderName(mail.from);
  const trust = mail.authenticated
    ? badge("Verified", "good", "verified")
    : badge("Unverified", "bad", "shield");
  const from = h(
    ".letter-from",
    h(
      "p",
      h("strong", h("bdi", name)),
      trust,
      mail.forwarder && badge(`via ${straight(mail.forwarder)}`),
      mail.automatic && badge(words(mail.automatic)),
    ),
    h(
      "details",
      h("summary.address", { title: "Details" }, mail.from.name ? straight(mail.from.address) : "Details"),
      details(mail, path),
    ),
  );
  const files = h(".attachments");
  // Formatted mail shows its inline pictures where they stand.
  function listFiles(formatted) {
    const listed = mail.attachments.filter(({ inline }) => !(formatted && inline));
    fill(files, listed.map((each) => attachment(each, path))).hidden = !listed.length;
  }
  return h(
    "article.letter",
    { "aria-label": `Mail from ${name}`, "data-mail": mail.id },
    h(".letter-head", avatar(name, mail.from.address), from, time(mail.createdAt)),
    mailBody(mail, path, listFiles),
    files,
  );
}

function details(mail, path) {
  const list = (mailboxes) => mailboxes.map(mailbox).join(", ");
  const { spf, dkim, dmarc } = mail.authentication;
  const { proof, forwarder } = mail;
  const ignored = forwarder ? "" : " (ignored: replies go to From)";
  const verdict =
    mail.source === "test" ? "A test mail of your own" : proof ? `Proved by ${PROOFS[proof]}` : "Not proved";
  return facts([
    ["From", list(mail.authors)],
    ["Written by", forwarder && mailbox(mail.from)],
    ["To", list(mail.to) || mail.recipient],
    ["Cc", list(mail.cc)],
    ["Reply-To", mail.replyTo.length > 0 && list(mail.replyTo) + ignored],
    ["Sender", mail.onBehalf && mailbox(mail.onBehalf)],
    ["Subject", mail.subject],
    ["Received", fullTime(mail.createdAt)],
    ["Checks", `${verdict}. ${forwarder ? "For the From address: " : ""}SPF ${spf}, DKIM ${dkim}, DMARC ${dmarc}.`],
    ["Allowed by", mail.matchedPattern],
    ["Original", h("a", { href: `${path}/raw`, download: true }, `Download (${size(mail.size)})`)],
  ]);
}

function attachment({ id, name, size: bytes }, path) {
  const href = `${path}/attachments/${encodeURIComponent(id)}`;
  return h(
    "a.attachment",
    { href, download: true },
    icon("file"),
    h("bdi", straight(name) || "Unnamed"),
    h("small", size(bytes)),
  );
}
