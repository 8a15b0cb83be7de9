// Calls to the gateway. Paths are relative, so that the console also works under a proxy's prefix.

const KEY_ITEM = "fitserve.key";
const READ_TIMEOUT_MS = 30_000;
const HANG_MS = 4000;
const NO_ANSWER = "The gateway does not answer";

/** This header keeps a request's rows out of the metrics, drift and records. */
export const MADE_UP = { "X-Fitserve-Made-Up": "1" };

/** `status` is 0 when the gateway gave no answer at all. */
export class GatewayError extends Error {
  constructor(message, status = 0, details = []) {
    super(message);
    Object.assign(this, { status, details });
  }

  /** Whether the same request may well succeed later. */
  get isTemporary() {
    return !this.status || this.status === 429 || this.status >= 500;
  }
}

export const apiKey = {
  get: () => sessionStorage.getItem(KEY_ITEM),
  set: (key) => sessionStorage.setItem(KEY_ITEM, key),
  forget: () => sessionStorage.removeItem(KEY_ITEM),
};

/** What `withKey` has learnt of the gateway: {needs_key, grpc_port, has_tls, store, records}. */
export const server = {};

function throwNoAnswer() {
  throw new GatewayError(NO_ANSWER);
}

/** The result of `request`. A gateway that hangs refuses nothing, so after a long wait `onHang` gets an error. */
export function noticingHang(request, onHang) {
  const timer = setTimeout(() => onHang(new GatewayError(NO_ANSWER)), HANG_MS);
  return request.finally(() => clearTimeout(timer));
}

/** The answer's {headers, body}. It is read whole here, because a connection can also break halfway. */
async function call(path, { headers = {}, ...options }) {
  if (apiKey.get()) headers.Authorization = `Bearer ${apiKey.get()}`;
  const response = await fetch(path, { headers, ...options }).catch(throwNoAnswer);
  if (response.ok) return { headers: response.headers, body: await response.blob().catch(throwNoAnswer) };
  // A proxy's error is not in our form.
  const refusal = await response.json().catch(() => ({}));
  throw new GatewayError(refusal.error ?? `The answer was HTTP ${response.status}`, response.status, refusal.details);
}

export async function get(path) {
  const { body } = await call(path, { signal: AbortSignal.timeout(READ_TIMEOUT_MS), cache: "no-store" });
  return JSON.parse(await body.text());
}

/** For rows that were typed to try a model. `reviver` is JSON.parse's. */
export async function post(path, json, reviver) {
  const { body } = await upload(path, json, { "Content-Type": "application/json", ...MADE_UP });
  return JSON.parse(await body.text(), reviver);
}

export const upload = (path, body, headers) => call(path, { method: "POST", body, headers });
