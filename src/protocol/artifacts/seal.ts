import { type CipherGCM, createCipheriv, createDecipheriv, type DecipherGCM, randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { deriveKey, type Key, type Keyring } from "../../config/environment/keyring.ts";

/** Sealed data is a header, a nonce, the AES-256-GCM ciphertext and its tag. The header says what kind of key it needs. */
const MASTER_HEADER = Buffer.from("PLK\x01", "latin1");
const RUN_HEADER = Buffer.from("PLK\x02", "latin1");
const HEADER_BYTES = 4;
const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const BODY_START = HEADER_BYTES + NONCE_BYTES;

/** How much longer sealed data is than plain. */
const SEAL_BYTES = BODY_START + TAG_BYTES;

/** Bytes that can be read more than once, and are the same each time. */
export interface Rereadable {
  readonly bytes: number;
  read(start?: number, end?: number): AsyncIterable<Buffer>;
}

function headerFor(key: Key): Buffer {
  return Buffer.isBuffer(key) ? MASTER_HEADER : RUN_HEADER;
}

function associatedData(key: Key, context: string): Buffer {
  return Buffer.concat([headerFor(key), Buffer.from(context)]);
}

function startSealing(keys: Keyring, context: string): { head: Buffer; cipher: CipherGCM } {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, deriveKey(keys[0], "storage"), nonce, { authTagLength: TAG_BYTES });
  return { head: Buffer.concat([headerFor(keys[0]), nonce]), cipher: cipher.setAAD(associatedData(keys[0], context)) };
}

function startUnsealing(key: Key, context: string, head: Buffer, tag: Buffer): DecipherGCM {
  const nonce = head.subarray(HEADER_BYTES, BODY_START);
  const decipher = createDecipheriv(CIPHER, deriveKey(key, "storage"), nonce, { authTagLength: TAG_BYTES });
  return decipher.setAAD(associatedData(key, context)).setAuthTag(tag);
}

function keysThatMayOpen(keys: Keyring, sealed: Buffer): Key[] {
  return keys.filter((key) => sealed.subarray(0, HEADER_BYTES).equals(headerFor(key)));
}

export function isSealedWithRunKey(sealed: Buffer): boolean {
  return sealed.subarray(0, HEADER_BYTES).equals(RUN_HEADER);
}

function tagMatches(decipher: DecipherGCM): boolean {
  try {
    decipher.final();
    return true;
  } catch {
    return false;
  }
}

/** `context` says what the data is and whose. It is not stored, so sealed data cannot pass for any other. */
export function seal(keys: Keyring, context: string, plain: Buffer): Buffer {
  const { head, cipher } = startSealing(keys, context);
  return Buffer.concat([head, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

/** Undefined when the data was altered, was sealed for another context, or no key of the ring opens it. */
export function unseal(keys: Keyring, context: string, sealed: Buffer): Buffer | undefined {
  if (sealed.length < SEAL_BYTES) return undefined;
  for (const key of keysThatMayOpen(keys, sealed)) {
    const decipher = startUnsealing(key, context, sealed, sealed.subarray(-TAG_BYTES));
    const plain = decipher.update(sealed.subarray(BODY_START, -TAG_BYTES));
    if (tagMatches(decipher)) return plain;
  }
  return undefined;
}

export async function* sealStream(keys: Keyring, context: string, plain: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const { head, cipher } = startSealing(keys, context);
  yield head;
  for await (const chunk of plain) yield cipher.update(chunk);
  yield Buffer.concat([cipher.final(), cipher.getAuthTag()]);
}

/** The tag comes last, so all the data is decrypted and thrown away once before any of it is given out. */
export async function unsealStream(
  keys: Keyring,
  context: string,
  sealed: Rereadable,
): Promise<(() => AsyncIterable<Buffer>) | undefined> {
  if (sealed.bytes < SEAL_BYTES) return undefined;
  const bodyEnd = sealed.bytes - TAG_BYTES;
  const head = await buffer(sealed.read(0, BODY_START));
  const tag = await buffer(sealed.read(bodyEnd));
  for (const key of keysThatMayOpen(keys, head)) {
    const trial = startUnsealing(key, context, head, tag);
    for await (const chunk of sealed.read(BODY_START, bodyEnd)) trial.update(chunk);
    if (!tagMatches(trial)) continue;
    return async function* () {
      const decipher = startUnsealing(key, context, head, tag);
      for await (const chunk of sealed.read(BODY_START, bodyEnd)) yield decipher.update(chunk);
      decipher.final();
    };
  }
  return undefined;
}
