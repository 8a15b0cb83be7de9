// Calls to the gateway. Paths are relative, so that the console also works under a proxy's prefix.

const KEY_ITEM = "fitserve.key";

/** `status` is 0 when the gateway gave no answer at all. */
export class GatewayError extends Error {
  constructor(message, status = 0, details = []) {
    super(message);
    Object.assign(this, { status, details });
  }
}

export const apiKey = {
  get: () => sessionStorage.getItem(KEY_ITEM),
  set: (key) => sessionStorage.setItem(KEY_ITEM, key),
  forget: () => sessionStorage.removeItem(KEY_ITEM),
};

export async function call(path, { headers = {}, ...options } = {}) {
  if (apiKey.get()) headers.Authorization = `Bearer ${apiKey.get()}`;
  const response = await fetch(path, { headers, ...options }).catch(() => {
    throw new GatewayError("The gateway does not answer");
  });
  if (response.ok) return response;
  // A proxy's error is not in our form.
  const refusal = await response.json().catch(() => ({}));
  throw new GatewayError(refusal.error ?? `The answer was HTTP ${response.status}`, response.status, refusal.details);
}

export const get = async (path) => (await call(path)).json();

export const post = (path, body, headers = { "Content-Type": "application/json" }) =>
  call(path, { method: "POST", body, headers });

/** Whether the gateway needs a key, and its gRPC port. */
export const server = await get("console/server.json");
