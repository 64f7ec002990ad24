import { existsSync, readFileSync } from "node:fs";
import { rootCertificates } from "node:tls";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { type Environment, given } from "../environment/environment.ts";

/** Node adds this file to its own roots as it starts. Git and the tools in a run take only a whole list. */
export const EXTRA_AUTHORITIES = "NODE_EXTRA_CA_CERTS";

/** Debian, Fedora, SUSE, and Alpine or macOS. */
const SYSTEM_FILES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

/** Nothing else of the file, which may hold a key too. */
function certificatesIn(file: string | undefined): string[] {
  try {
    const text = file === undefined ? "" : readFileSync(file, "utf8").replaceAll("\r", "");
    return text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  } catch {
    return [];
  }
}

export function authorityProblems(environment: Environment): Problem[] {
  const file = given(environment, EXTRA_AUTHORITIES);
  if (file === undefined || certificatesIn(file).length > 0) return [];
  const summary = `${code(EXTRA_AUTHORITIES)} names ${code(file)}, from which no certificate can be read.`;
  return [
    { summary, remedy: "Name a PEM file that this user can read. `openssl x509 -inform der` converts a DER file." },
  ];
}

/** The system's roots with the private ones, as one PEM file. Undefined where there are no private ones. */
export function authorityBundle(environment: Environment): string | undefined {
  const extra = certificatesIn(given(environment, EXTRA_AUTHORITIES));
  if (extra.length === 0) return undefined;
  const system = certificatesIn(SYSTEM_FILES.find((file) => existsSync(file)));
  const named = ["SSL_CERT_FILE", "GIT_SSL_CAINFO"].flatMap((name) => certificatesIn(given(environment, name)));
  return `${[...new Set([...(system.length > 0 ? system : rootCertificates), ...named, ...extra])].join("\n")}\n`;
}
