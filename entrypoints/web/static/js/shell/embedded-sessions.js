// The mail discussions that are on screen. An event for any other is dropped: a reader loads when it mounts.
const readers = new Map();

export const embeddedSessions = {
  mount(conversationId, listener) {
    readers.set(conversationId, listener);
    return () => readers.get(conversationId) === listener && readers.delete(conversationId);
  },
  receive: (event) => readers.get(event.conversationId)?.(event),
  resync: (event) => readers.forEach((listener) => listener(event)),
};
