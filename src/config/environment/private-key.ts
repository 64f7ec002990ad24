import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Checked } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";
import { given, type Environment } from "./environment.ts";

/** Takes the forms that Probot takes: PEM, PEM with `\n` spelt out, or base64 of PEM. */
export function readPrivateKey(environment: Environment): Checked<string> {
  const remedy = "Generate a private key on the App's settings page, and set `PRIVATE_KEY_PATH` to the .pem file.";
  const refuse = (summary: string): Checked<string> => ({ ok: false, problems: [{ summary, remedy }] });
  const path = given(environment, "PRIVATE_KEY_PATH");
  let text = given(environment, "PRIVATE_KEY");
  const name = code(text === undefined ? "PRIVATE_KEY_PATH" : "PRIVATE_KEY");
  if (text === undefined) {
    if (path === undefined) return refuse("Neither `PRIVATE_KEY` nor `PRIVATE_KEY_PATH` is set.");
    if (path.includes("-----BEGIN")) return refuse(`${name} holds a key, where a path belongs.`);
    try {
      text = readFileSync(path, "utf8");
    } catch (error) {
      return refuse(`${name} cannot be read: ${messageOf(error)}`);
    }
  }
  const pem = text.includes("-----BEGIN") ? text.replaceAll("\\n", "\n") : Buffer.from(text, "base64").toString();
  try {
    const key = createPrivateKey(pem.trim());
    if (key.asymmetricKeyType !== "rsa") return refuse(`${name} is not an RSA key.`);
    return { ok: true, value: key.export({ type: "pkcs8", format: "pem" }).toString() };
  } catch {
    return refuse(`${name} does not hold a private key in PEM form.`);
  }
}
