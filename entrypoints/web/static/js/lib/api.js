import { boot } from "./boot.js";
import { inWords } from "./refusals.js";

export class ApiError extends Error {
  constructor({ code, message, details = {} }) {
    super(inWords(message, details.field));
    Object.assign(this, { code, details, asSent: message });
  }
}

export function queryOf(values) {
  const text = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

async function call(method, path, body, options) {
  const [type, sent] =
    body instanceof Blob ? ["application/octet-stream", body] : ["application/json", JSON.stringify(body)];
  const headers = { "X-CSRF-Token": boot.csrf, "Content-Type": type };
  const response = await fetch(path, { method, headers, body: sent, ...options }).catch(() => {
    throw new ApiError({ code: "offline", message: "The server cannot be reached. Check your connection, and try again." });
  });
  if (response.status === 401)
    location.assign(`/signin${queryOf({ next: location.pathname + location.search })}`);
  if (response.ok) return response.status === 204 ? null : response.json();
  const failure = await response.json().catch(() => ({}));
  throw new ApiError(
    failure.error ?? { code: "unavailable", message: `The server answered HTTP ${response.status}. Try again in a moment.` },
  );
}

export const api = {
  get: (path, query = {}) => call("GET", path + queryOf(query)),
  post: (path, body = {}, options = {}) => call("POST", path, body, options),
  patch: (path, body) => call("PATCH", path, body),
  delete: (path) => call("DELETE", path),
};

/** Follows cursors for as long as `wantsMore` says so of the items read. */
export async function readPages(path, query, wantsMore) {
  const first = await api.get(path, query);
  const pages = [first.items];
  let cursor = first.nextCursor;
  while (cursor && wantsMore(pages.flat())) {
    const page = await api.get(path, { ...query, cursor });
    pages.push(page.items);
    cursor = page.nextCursor;
  }
  return { ...first, items: pages.flat(), nextCursor: cursor };
}

export async function readAll(path) {
  return (await readPages(path, { limit: 100 }, () => true)).items;
}

export const inboxPath = (inbox) => `/api/agents/${inbox.agentId}/email-inbox`;
