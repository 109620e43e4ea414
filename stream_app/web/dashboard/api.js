// Addresses are relative, so the dashboard also works under a proxy's path prefix.

const TOKEN = "cooccur-token";

/** `status` is 0 when the server did not answer. */
export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get isPassing() {
    return this.status !== 400;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token.trim());

/** A list repeats its parameter; one that is empty or missing is left out. */
export function queryString(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((one) => [name, one ?? ""]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value !== "")).toString();
  return text && `?${text}`;
}

export async function ask(name, parameters, signal) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  let response, reply;
  try {
    response = await fetch(`v1/${name}${queryString(parameters)}`, { headers, signal, cache: "no-store" });
    reply = await response.json();
  } catch {
    throw new Refused("the server does not answer", 0);
  }
  if (!response.ok) throw new Refused(reply.error, response.status);
  return reply;
}

/** What to call an item of this reply. */
export const namer = (reply) => (item) => (Object.hasOwn(reply.labels ?? {}, item) ? reply.labels[item] : item);
