import type { Key } from "openpgp";
import { type Product, TITLES } from "../../src/config/repository/binaries.ts";
import { code, messageOf, shorten } from "../../src/domain/text/text.ts";
import { DownloadRefused } from "./failures.ts";
import { MAKERS } from "./makers-keys.ts";

export interface SignedFile {
  /** For messages. */
  title: string;
  content: Buffer;
  /** Detached, in binary or in ASCII armor. */
  signature: Buffer;
}

const NOT_RUN = "Nothing of the release was downloaded.";

function causeOf(error: unknown): string {
  return code(shorten(messageOf(error).replace(/^Error verifying signed message: /, ""), 200));
}

async function trustedKeys(product: Product, operatorKeys: readonly string[]): Promise<Key[]> {
  const { readKeys } = await import("openpgp");
  const read = (armoredKeys: string): Promise<Key[]> =>
    readKeys({ armoredKeys }).catch((error: unknown) => {
      const summary = `A key in the operator's ${code(`binary_keys.${product}`)} cannot be read: ${causeOf(error)}.`;
      throw new DownloadRefused(summary, "Ask the operator to put there what `gpg --armor --export KEY` prints.");
    });
  return (await Promise.all([...MAKERS[product].keys, ...operatorKeys].map(read))).flat();
}

/**
 * Throws `DownloadRefused` unless the product's maker signed the file, or the holder of one of `operatorKeys`. A key
 * must have been valid when it signed, so a release outlives its key's expiry. The library judges that by the
 * certifications that it is given, and a renewed key has lost its earlier ones, so each edition is tried alone.
 */
export async function checkSignature(
  { title, content, signature: bytes }: SignedFile,
  product: Product,
  operatorKeys: readonly string[],
): Promise<void> {
  const { createMessage, readSignature, verify } = await import("openpgp");
  const keys = await trustedKeys(product, operatorKeys);
  const isArmored = bytes.includes("-----BEGIN PGP SIGNATURE-----");
  const signature = await (
    isArmored ? readSignature({ armoredSignature: bytes.toString() }) : readSignature({ binarySignature: bytes })
  ).catch(() => undefined);
  const signers = signature?.getSigningKeyIDs() ?? [];
  if (signature === undefined || signers.length === 0) {
    const remedy = `${NOT_RUN} Check that a mirror or a proxy serves the signature's file unchanged.`;
    throw new DownloadRefused(`The signature of ${title} is no OpenPGP signature.`, remedy);
  }

  const faults: unknown[] = [];
  for (const key of keys.filter((each) => signers.some((signer) => each.getKeys(signer).length > 0))) {
    try {
      const message = await createMessage({ binary: content });
      await verify({ message, signature, verificationKeys: key, expectSigned: true, format: "binary" });
      return;
    } catch (error) {
      faults.push(error);
    }
  }

  const { name } = MAKERS[product];
  const newKey = `If ${name} has renewed or replaced its key, upgrade Planlock, or have the operator add the key to ${code(`binary_keys.${product}`)}.`;
  const remedy = `${NOT_RUN} Find out who changed it before you trust that source of ${TITLES[product]}. ${newKey}`;
  if (faults.length > 0) {
    const causes = [...new Set(faults.map(causeOf))].join(", ");
    throw new DownloadRefused(`The signature of ${title} does not hold: ${causes}.`, remedy);
  }
  const signer = code(signers[0]?.toHex().toUpperCase() ?? "");
  throw new DownloadRefused(`${title} is signed by the key ${signer}, which is not ${name}'s.`, remedy);
}
