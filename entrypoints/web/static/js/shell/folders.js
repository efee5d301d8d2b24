export const FOLDERS = {
  inbox: { title: "Inbox", glyph: "inbox", count: "unread" },
  needs_you: { title: "Needs you", glyph: "flag", count: "needsYou", urgent: true },
  quarantine: { title: "Quarantine", glyph: "shield", count: "quarantine" },
  sent: { title: "Sent", glyph: "send", count: "sent" },
  all: { title: "All mail", glyph: "stack" },
};
