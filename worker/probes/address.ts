import { isListed } from "../../src/config/operator/hosts.ts";
import { OUTPUT_PLACEHOLDER } from "../../src/config/repository/placeholders.ts";
import { code, shorten } from "../../src/domain/text/text.ts";
import type { LiveOutputs } from "../drivers/state/outputs.ts";

const MAX_URL_LENGTH = 8000;

/** `seen` is fit to publish, so it quotes no output. `host` is for the run log. */
export type Address = { ok: true; url: URL } | { ok: false; seen: string; host?: string };

export function outputsIn(template: string): string[] {
  return Array.from(template.matchAll(OUTPUT_PLACEHOLDER), ([, name = ""]) => name);
}

function faultIn(name: string, outputs: LiveOutputs): string | undefined {
  const output = Object.hasOwn(outputs, name) ? outputs[name] : undefined;
  const subject = `the output ${code(shorten(name, 100))}`;
  if (output === undefined) return `${subject} is missing: add it to the stack, or correct \`probes\` in planlock.yml`;
  if (output.sensitive) return `${subject} is sensitive: use one that is not, and that holds no secret`;
  return /^[[{]/.test(output.json) ? `${subject} is a list or an object: use one that is text or a number` : undefined;
}

/** Outputs go in as they are, and may well choose the host. That is why it is checked last, on the parsed address. */
export function addressOf(template: string, outputs: LiveOutputs, hosts: readonly string[]): Address {
  const [fault] = outputsIn(template).flatMap((name) => faultIn(name, outputs) ?? []);
  if (fault !== undefined) return { ok: false, seen: fault };
  const text = template.replace(OUTPUT_PLACEHOLDER, (_, name: string) => {
    const json = outputs[name]?.json ?? "";
    return json.startsWith('"') ? String(JSON.parse(json)) : json;
  });
  const url = text.length <= MAX_URL_LENGTH && /^https?:\/\/\P{Cc}+$/iu.test(text.trim()) ? URL.parse(text) : null;
  if (url === null) {
    return { ok: false, seen: "it is not an `http://` or `https://` address: correct its `url`, or the outputs in it" };
  }
  if (url.username + url.password !== "") {
    return { ok: false, seen: "its address has a user name or a password: probe one that needs none" };
  }
  if (isListed(url, hosts)) return { ok: true, url };
  const seen = "its host is not allowed: ask an operator to add it to `probe_hosts`, with any port";
  return { ok: false, seen, host: url.host };
}
