import { createPrivateKey, createPublicKey, sign, verify, type KeyObject } from "node:crypto";
import { deriveKey, type Key, type Keyring } from "../../config/environment/keyring.ts";
import type { Checked } from "../../domain/text/problem.ts";
import { code, shorten } from "../../domain/text/text.ts";
import { sha256 } from "../audit/chain.ts";
import { parseJson } from "../json.ts";
import { Manifest, MANIFEST_FILE, SIGNATURE_FILE, SUMS_FILE, type EvidenceFiles } from "./format.ts";

/** RFC 8410: what comes before an Ed25519 seed in PKCS #8. */
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

function privateKey(key: Key): KeyObject {
  const der = Buffer.concat([PKCS8_PREFIX, deriveKey(key, "evidence-signature")]);
  return createPrivateKey({ key: der, format: "der", type: "pkcs8" });
}

export function publicKeys(keys: Keyring): string[] {
  return keys.map((key) => createPublicKey(privateKey(key)).export({ type: "spki", format: "pem" }).toString());
}

/** Every Ed25519 public key in a file, which after a rotation holds several. */
export function parsePublicKeys(text: string): KeyObject[] {
  return [...text.matchAll(/-----BEGIN PUBLIC KEY-----([^-]*)-----END PUBLIC KEY-----/g)].flatMap(([, body = ""]) => {
    try {
      const key = createPublicKey({ key: Buffer.from(body, "base64"), format: "der", type: "spki" });
      return key.asymmetricKeyType === "ed25519" ? [key] : [];
    } catch {
      return [];
    }
  });
}

export function jsonFile(value: unknown): Buffer {
  return Buffer.from(`${JSON.stringify(value, undefined, 2)}\n`);
}

/** The signature covers a list that `sha256sum` reads, and that list covers the manifest and every other file. */
export function signEvidence(keys: Keyring, manifest: Manifest, contents: EvidenceFiles): EvidenceFiles {
  const files = new Map([[MANIFEST_FILE, jsonFile(manifest)], ...contents]);
  const sums = Buffer.from([...files].map(([name, content]) => `${sha256(content)}  ${name}\n`).join(""));
  return files.set(SUMS_FILE, sums).set(SIGNATURE_FILE, sign(null, sums, privateKey(keys[0])));
}

function faults(summaries: readonly string[], remedy = ""): Checked<never> {
  return { ok: false, problems: summaries.map((summary) => ({ summary, remedy })) };
}

/** Nothing of an export is believed, or even parsed, before its signature holds. */
export function verifyEvidence(files: EvidenceFiles, keys: readonly KeyObject[]): Checked<Manifest> {
  const [sums, signature] = [files.get(SUMS_FILE), files.get(SIGNATURE_FILE)];
  if (sums === undefined || signature === undefined)
    return faults([`${code(sums === undefined ? SUMS_FILE : SIGNATURE_FILE)} is missing.`]);
  if (!keys.some((key) => verify(null, sums, key, signature))) {
    return faults(
      [`${code(SUMS_FILE)} or its signature was altered, or another key signed it.`],
      "If PLANLOCK_KEY was rotated, use the public key from the time of the export.",
    );
  }
  const listed = new Map(
    [...sums.toString().matchAll(/^(\w{64}) {2}(.+)$/gm)].map(([, hash, name = ""]) => [name, hash]),
  );
  const differences = [...new Set([...listed.keys(), ...files.keys()])].flatMap((name) => {
    const [content, hash, shown] = [files.get(name), listed.get(name), code(shorten(name, 120))];
    if (name === SUMS_FILE || name === SIGNATURE_FILE) return [];
    if (content === undefined) return `${shown} is missing.`;
    if (hash === undefined) return `${shown} was added.`;
    return sha256(content) === hash ? [] : `${shown} was altered.`;
  });
  if (differences.length > 0) return faults(differences);
  const manifest = parseJson(Manifest, files.get(MANIFEST_FILE)?.toString() ?? "");
  return manifest === undefined
    ? faults(["The export is in a format that this release does not read."], "Upgrade Planlock.")
    : { ok: true, value: manifest };
}
