import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { deriveKey, type Keyring } from "../protocol/keyring.ts";

/** Format 1 is the header, a nonce, the AES-256-GCM ciphertext and its tag. */
const HEADER = Buffer.from("PLK\x01", "latin1");
const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

function associatedData(context: string): Buffer {
  return Buffer.concat([HEADER, Buffer.from(context)]);
}

/** `context` says what the data is and whose. It is not stored, so sealed data cannot pass for any other. */
export function seal(keys: Keyring, context: string, plain: Buffer): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, deriveKey(keys[0], "storage"), nonce, { authTagLength: TAG_BYTES });
  cipher.setAAD(associatedData(context));
  return Buffer.concat([HEADER, nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

/** Undefined when the data was altered, was sealed for another context, or no key of the ring opens it. */
export function unseal(keys: Keyring, context: string, sealed: Buffer): Buffer | undefined {
  const bodyStart = HEADER.length + NONCE_BYTES;
  if (sealed.length < bodyStart + TAG_BYTES || !sealed.subarray(0, HEADER.length).equals(HEADER)) return undefined;
  const nonce = sealed.subarray(HEADER.length, bodyStart);
  for (const key of keys) {
    const decipher = createDecipheriv(CIPHER, deriveKey(key, "storage"), nonce, { authTagLength: TAG_BYTES });
    decipher.setAAD(associatedData(context));
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    const plain = decipher.update(sealed.subarray(bodyStart, -TAG_BYTES));
    try {
      decipher.final();
      return plain;
    } catch {
      continue;
    }
  }
  return undefined;
}
