import { squeeze } from "./decodings.ts";
import { caseless, lower, upper } from "./letter-case.ts";
import { MIN_PART_LENGTH, partsOf } from "./parts.ts";

/** Hiding anything shorter would ruin a log, and the marks would give it away. White space does not count. */
const MIN_SECRET_LENGTH = 4;
/** A longer value is a document or a key, which nobody turns to another case and then encodes. */
const MAX_RECASED_LENGTH = 256;

/**
 * What to look for in the decodings of a text, which have no white space or letter case, and have their escapes undone.
 */
export function formsOf(value: string): string[] {
  const secrets = [value, ...partsOf(value)].flatMap((secret) => variantsOf(secret.trim()));
  return [...new Set([...new Set(secrets)].flatMap(formsOfWhole).map(caseless))];
}

/** Each has other bytes, and so other encodings. The binaries keep every string in NFC. */
function variantsOf(secret: string): string[] {
  const composed = secret.normalize("NFC");
  return secret.length > MAX_RECASED_LENGTH ? [secret, composed] : [secret, composed, lower(composed), upper(composed)];
}

function formsOfWhole(secret: string): string[] {
  if (squeeze(secret).length < MIN_SECRET_LENGTH) return [];
  const lines = secret.split(/[\r\n]+/).filter(isSubstantial);
  const forms = [...[secret, ...lines].flatMap(spellings), ...inBase64(Buffer.from(secret))];
  return forms.map(squeeze);
}

function isSubstantial(line: string): boolean {
  return squeeze(line).length >= MIN_PART_LENGTH && /[\p{L}\p{N}]/u.test(line) && !/^\s*-----(BEGIN|END) /i.test(line);
}

/** As it is, as HCL quotes it, and as the bytes that undoing URL encoding gives, with `+` for a space or not. */
function spellings(text: string): string[] {
  const bytes = Buffer.from(text).toString("latin1");
  return [text, text.replace(/([$%])\{/g, "$1$1{"), bytes, bytes.replaceAll(" ", "+")];
}

/** Inside longer data a secret starts at any of three offsets, and shares a digit at each end with its neighbours. */
function inBase64(bytes: Buffer): string[] {
  const inner = [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString("base64")
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
  const alone = bytes.toString("base64");
  return [...inner, alone, alone.replaceAll("=", "")].flatMap((digits) => [
    digits,
    digits.replaceAll("+", "-").replaceAll("/", "_"),
  ]);
}
