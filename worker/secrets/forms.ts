import { MIN_PART_LENGTH, partsOf } from "./parts.ts";
import { squeeze } from "./readings.ts";

/** Hiding anything shorter would ruin a log, and the marks would give it away. White space does not count. */
const MIN_SECRET_LENGTH = 4;

/** What to look for in the readings of a text, which have no white space and have their escapes undone. */
export function formsOf(value: string): string[] {
  return [value, ...partsOf(value)].flatMap((secret) => formsOfWhole(secret.trim()));
}

function formsOfWhole(secret: string): string[] {
  if (squeeze(secret).length < MIN_SECRET_LENGTH) return [];
  const lines = secret.split(/[\r\n]+/).filter(isSubstantial);
  const forms = [...[secret, ...lines].flatMap(spellings), ...inBase64(Buffer.from(secret))];
  return [...new Set(forms.map(squeeze))];
}

function isSubstantial(line: string): boolean {
  return squeeze(line).length >= MIN_PART_LENGTH && /[\p{L}\p{N}]/u.test(line) && !/^\s*-----(BEGIN|END) /.test(line);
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
