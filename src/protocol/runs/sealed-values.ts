import { type Keyring, sign, verify } from "../../config/environment/keyring.ts";
import { seal, unseal } from "../artifacts/seal.ts";

/** An output that other stacks take as an input travels and is stored sealed, under a keyed hash of its JSON. */

export interface ValueKeys {
  keys: Keyring;
  repositoryId: number;
}

function hashedText(json: string): string {
  return `output/1:${json}`;
}

function contextOf(hash: string, repositoryId: number): string {
  return `output/${repositoryId}/${hash}`;
}

export function hashOfValue(json: string, { keys }: ValueKeys): string {
  return sign(keys, "fingerprint", hashedText(json));
}

export function isHashOf(json: string, hash: string, { keys }: ValueKeys): boolean {
  return verify(keys, "fingerprint", hashedText(json), hash);
}

export function sealValue(json: string, hash: string, { keys, repositoryId }: ValueKeys): string {
  return seal(keys, contextOf(hash, repositoryId), Buffer.from(json)).toString("base64");
}

export function unsealValue(sealed: string, hash: string, { keys, repositoryId }: ValueKeys): string | undefined {
  return unseal(keys, contextOf(hash, repositoryId), Buffer.from(sealed, "base64"))?.toString();
}
