import { createHmac, hkdfSync, timingSafeEqual } from "node:crypto";

/** What a worker gets in place of a key of `PLANLOCK_KEY`. It serves only the purposes that it lists. */
export type RunKey = Readonly<Partial<Record<Purpose, Buffer>>>;

export type Key = Buffer | RunKey;

/** The keys of `PLANLOCK_KEY`, or one run's key for each, newest first. The first one writes; any one reads. */
export type Keyring = readonly [Key, ...Key[]];

/** Only a worker of an earlier release has a token that comes from the key. */
export type Caller = "worker-token" | "operator-token";

/** Each use has its own derived key, so that what one reveals is useless to another. */
export type Purpose =
  | Caller
  | "claim-receipt"
  | "worker-token-copy"
  | "storage"
  | "run-keys"
  | "fingerprint"
  | "hold-marker"
  | "audit-chain"
  | "evidence-signature";

/** A process has few keys, and derives from them for every request and record. */
const derived = new Map<string, Buffer>();

export function deriveKey(key: Key, purpose: Purpose): Buffer {
  if (!Buffer.isBuffer(key)) {
    const granted = key[purpose];
    if (granted === undefined) throw new Error(`A run has no key for ${purpose}.`);
    return granted;
  }
  const name = `${purpose} ${key.toString("hex")}`;
  const found = derived.get(name) ?? Buffer.from(hkdfSync("sha256", key, "planlock", `${purpose}/1`, 32));
  derived.set(name, found);
  return found;
}

function mac(key: Key, purpose: Purpose, message: string): string {
  return createHmac("sha256", deriveKey(key, purpose)).update(message).digest("hex");
}

export function sign(keys: Keyring, purpose: Purpose, message: string): string {
  return mac(keys[0], purpose, message);
}

export function verify(keys: Keyring, purpose: Purpose, message: string, signature: string): boolean {
  const given = Buffer.from(signature);
  return keys.some((key) => {
    const expected = Buffer.from(mac(key, purpose, message));
    return given.length === expected.length && timingSafeEqual(given, expected);
  });
}

export function operatorToken(keys: Keyring): string {
  return sign(keys, "operator-token", "");
}

export function isToken(keys: Keyring, caller: Caller, token: string): boolean {
  return verify(keys, caller, "", token);
}
