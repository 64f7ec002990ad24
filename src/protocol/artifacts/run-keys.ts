import { createHmac } from "node:crypto";
import { z } from "zod";
import { deriveKey, type Key, type Keyring } from "../../config/environment/keyring.ts";

/**
 * A run's keys are derived from `PLANLOCK_KEY` and the run's id, so no server stores them. There is one of each kind
 * for each key of the ring, which lets the ring be rotated at any point of a run, or between a plan and its apply.
 */

function mapRing<From, To>([first, ...rest]: readonly [From, ...From[]], change: (key: From) => To): [To, ...To[]] {
  return [change(first), ...rest.map(change)];
}

function keyFor(master: Key, scope: "run" | "bundle", id: string): Buffer {
  return createHmac("sha256", deriveKey(master, "run-keys")).update(`${scope}/${id}`).digest();
}

/** Seal a run's log, diff, unsaved state, inputs and outputs, and what its worker keeps of it on disk. */
export function runKeys(master: Keyring, runId: string): Keyring {
  return mapRing(master, (key) => ({ storage: keyFor(key, "run", runId) }));
}

/** Seal a plan's bundle and nothing else, as its apply gets them too. */
export function bundleKeys(master: Keyring, planId: string): Keyring {
  return mapRing(master, (key) => ({ storage: keyFor(key, "bundle", planId) }));
}

/** Open whatever belongs to a run. A server seals with `PLANLOCK_KEY` itself, as workers of earlier releases did. */
export function openingKeys(master: Keyring, runId: string): Keyring {
  return [...runKeys(master, runId), ...master];
}

const Hex = z.string().regex(/^[0-9a-f]{64}$/);

/** `fingerprint` is the same for every run, since hashes of plans and outputs are compared across runs. It opens nothing. */
const GrantedKey = z.object({ run: Hex, bundle: Hex, fingerprint: Hex });

export const GrantedKeys = z.tuple([GrantedKey], GrantedKey);
export type GrantedKeys = z.infer<typeof GrantedKeys>;

/** `planId` is the plan that an apply applies. */
export function grantKeys(master: Keyring, runId: string, planId = runId): GrantedKeys {
  return mapRing(master, (key) => ({
    run: keyFor(key, "run", runId).toString("hex"),
    bundle: keyFor(key, "bundle", planId).toString("hex"),
    fingerprint: deriveKey(key, "fingerprint").toString("hex"),
  }));
}

export function keyringOf(granted: GrantedKeys, scope: "run" | "bundle"): Keyring {
  return mapRing(granted, (key) => ({
    storage: Buffer.from(key[scope], "hex"),
    fingerprint: Buffer.from(key.fingerprint, "hex"),
  }));
}
