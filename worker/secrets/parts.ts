import { unescape } from "node:querystring";
import { z } from "zod";
import { parseJson } from "../../src/protocol/json.ts";

export const MIN_PART_LENGTH = 8;
const ANY_JSON = z.unknown();
/** Text within text, such as a URL in the JSON of a JSON field, and fields within fields. */
const MAX_DEPTH = 16;

/** These say how a value is written, and not what it is: `SecretString`, `key_pem`, `token2`. */
const SPELLING = /(s|string|str|value|data|text|plain|binary|json|base|b64|hex|pem|hash|material|\d){0,6}$/.source;
const CREDENTIAL = new RegExp(
  `(${[
    "key|secret|token|credential|cred|auth|authorization|bearer|jwt|cookie|signature|sig|salt|pepper|psk",
    "password|passwd|passphrase|passcode|(?<!by|com)pass|pwd|pw|dsn|conn(ection)?str(ing)?",
  ].join("|")})${SPELLING}`,
);
/** No other word in a name makes a password something else, except one that says it is only about it. */
const PASSWORD = /passw(or)?d|passphrase/;
const DESCRIPTION = /(id|name|type|region|host|user|url|uri|arn|path|file|version|policy|method|encryption)$/;
/** Their fields are named after their owners: `passwords: {admin: …}`. */
const COLLECTION = /(key|secret|token|password)s$/;

/** A connection string's `Password=…;`, a query's `sig=…&`, and an HCL object's `pw = "…"`. */
const SETTING = /(?<![\w-])([\w-]{1,100})[ \t]{0,20}=[ \t]{0,20}(?:"([^"\n]*)"|'([^'\n]*)'|([^\s;&"'{[]+))/g;

function lettersOf(name: string): string {
  return name
    .slice(-100)
    .toLowerCase()
    .replace(/[^a-z\d]/g, "");
}

function namesCredential(name: string, within = ""): boolean {
  const letters = lettersOf(name);
  if (CREDENTIAL.test(letters)) return true;
  return (PASSWORD.test(letters) || COLLECTION.test(lettersOf(within))) && !DESCRIPTION.test(letters);
}

function* inText(text: string, depth: number): Generator<string> {
  const json = parseJson(ANY_JSON, text);
  if (json !== undefined) return yield* inJson(json, "", "", depth + 1);
  if (URL.canParse(text)) {
    const { password } = new URL(text);
    yield* [password, unescape(password)];
  }
  for (const [, name = "", ...spellings] of text.matchAll(SETTING)) {
    const value = spellings.join("");
    if (namesCredential(name)) yield* [value, unescape(value)];
  }
}

function* inJson(value: unknown, name: string, within: string, depth: number): Generator<string> {
  if (depth > MAX_DEPTH) return;
  if (typeof value === "string") {
    if (namesCredential(name, within)) yield value;
    yield* inText(value, depth);
  } else if (Array.isArray(value)) {
    for (const item of value) yield* inJson(item, name, within, depth + 1);
  } else if (typeof value === "object" && value !== null) {
    for (const [field, item] of Object.entries(value)) yield* inJson(item, field, name, depth + 1);
  }
}

/**
 * Providers take a URL, a connection string or a JSON key apart, and may print the one piece that matters. Only
 * pieces that are named like a credential count: hiding a region or `service_account` would wreck every comment.
 */
export function partsOf(secret: string): string[] {
  return [...new Set(inText(secret, 0))].filter((part) => part.length >= MIN_PART_LENGTH);
}
