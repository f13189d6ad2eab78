// Calls to the gateway, with the admin key that this tab holds.

const STORED_AS = "warmgate-admin-key";
const PATIENCE_MS = 30_000;

export const adminKey = {
  get: () => sessionStorage.getItem(STORED_AS),
  set: (key) => sessionStorage.setItem(STORED_AS, key),
  forget: () => sessionStorage.removeItem(STORED_AS),
};

/** Its message is fit to show. */
export class Refusal extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export async function send(path, { key, body, headers = {}, signal }) {
  if (key && /[^ -~]/.test(key)) throw new Refusal("A key has only ASCII letters, digits and signs.", 401);
  const reply = await fetch(`..${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }), ...headers },
    signal,
  }).catch(() => {
    throw new Refusal("The gateway does not answer.");
  });
  if (reply.ok) return reply;
  const said = await reply.json().catch(() => null);
  throw new Refusal(said?.error?.message ?? `The gateway answered ${reply.status}.`, reply.status);
}

async function admin(path, body) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const reply = await send(`/admin/${path}`, { key: adminKey.get(), body, signal });
  return reply.json().catch(() => {
    throw new Refusal("The gateway's answer broke off.");
  });
}

export const get = (path, query) => admin(query ? `${path}?${new URLSearchParams(query)}` : path);
export const post = (path, body = {}) => admin(path, body);
