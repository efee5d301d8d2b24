// Seeing a thread reads all that it held when it was opened. Mail that comes later is read when it is in sight.
import { api } from "../lib/api.js";

export function readMarks(base, scroller) {
  const [seen, inSight] = [new Set(), new Set()];
  let opened, unread, hasBegun;

  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) inSight[isIntersecting ? "add" : "delete"](target.dataset.mail);
    mark();
  });

  function mark() {
    if (document.hidden || !inSight.size) return;
    if (!hasBegun && opened.mayHaveUnread) {
      hasBegun = true;
      const whole = { threadKeys: [opened.threadKey], upTo: opened.newest };
      api.post(`${base}/read`, whole).catch(() => (hasBegun = false));
    }
    const ids = unread.filter((id) => inSight.has(id) && !seen.has(id));
    ids.forEach((id) => seen.add(id));
    if (ids.length) api.post(`${base}/read`, { ids }).catch(() => ids.forEach((id) => seen.delete(id)));
  }

  document.addEventListener("visibilitychange", mark);
  return {
    watch({ threadKey, items, nextCursor }) {
      const mayHaveUnread = Boolean(nextCursor) || items.some((mail) => mail.unread);
      opened ??= { threadKey, mayHaveUnread, newest: items.at(-1).id };
      if (!unread) items.forEach((mail) => seen.add(mail.id));
      unread = items.filter((mail) => mail.unread).map((mail) => mail.id);
      observer.disconnect();
      inSight.clear();
      scroller.querySelectorAll("[data-mail]").forEach((card) => observer.observe(card));
    },
    stop() {
      observer.disconnect();
      document.removeEventListener("visibilitychange", mark);
    },
  };
}
