import { localUrl } from "../../config/environment/local-url.ts";
import type { ServerSettings } from "../../config/environment/server-settings.ts";
import { type Checked, refusal } from "../../domain/text/problem.ts";

export const DISCOVERY_PATH = "/.well-known/openid-configuration";
export const JWKS_PATH = "/.well-known/jwks.json";

/** Verifiers compare it letter by letter, so it has one spelling, and never comes from a request's `Host`. */
export function issuerAt(address: string): Checked<string> {
  const url = URL.parse(address);
  const issuer = url?.href.replace(/\/+$/, "") ?? "";
  if (/^https?:\/\/[\w.:[\]-]+(\/[\w.~%-]+)*$/.test(issuer)) return { ok: true, value: issuer };
  return refusal(
    "The server's `PLANLOCK_URL` cannot be the issuer of identity tokens.",
    "Have the operator set it to the server's public address, such as `https://planlock.example.com`.",
  );
}

export function issuerOf({ url, host, port }: Pick<ServerSettings, "url" | "host" | "port">): Checked<string> {
  return issuerAt(url ?? localUrl(host, port));
}
