import { createPrivateKey, X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { code, messageOf } from "../../domain/text/text.ts";
import { given, type Environment } from "./environment.ts";
import { BadAddress, PARAMETERS, parametersOf } from "./postgres-url.ts";

const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;
/** Where Linux distributions put the socket. */
const USUAL_SOCKETS = "/var/run/postgresql";

export interface PostgresAddress {
  kind: "postgres";
  /** For messages. It holds no password. */
  location: string;
  /** A name, an address, or the directory of a socket. */
  host: string;
  port: number;
  user: string | undefined;
  password: string | undefined;
  database: string | undefined;
  options: string | undefined;
  applicationName: string;
  tls: TlsSettings;
}

export interface TlsSettings {
  mode: (typeof SSL_MODES)[number];
  channelBinding: boolean;
  /** In PEM. Without `ca`, Node's own authorities count. */
  pem: { ca?: string; cert?: string; key?: string };
  keyFile: string | undefined;
}

type Parameter = (name: keyof typeof PARAMETERS) => string | undefined;

function readPem(name: string, path: string, parse: (pem: string) => unknown): string {
  try {
    const pem = readFileSync(path, "utf8");
    parse(pem);
    return pem;
  } catch (error) {
    throw new BadAddress(`Its ${code(name)} must name a PEM file without a passphrase: ${messageOf(error)}`);
  }
}

function modeOf(parameter: Parameter, root: string | undefined): TlsSettings["mode"] {
  const written = parameter("sslmode") ?? (root === "system" ? "verify-full" : "prefer");
  const mode = SSL_MODES.find((each) => each === (written === "no-verify" ? "require" : written));
  if (mode === undefined) throw new BadAddress(`Its \`sslmode\` must be one of ${SSL_MODES.map(code).join(", ")}.`);
  // The client cannot insist on channel binding. A verified name keeps out the same man in the middle.
  if (parameter("channel_binding") === "require") return "verify-full";
  if (root === "system" && mode !== "disable") return "verify-full";
  if (mode === "verify-ca" && root === undefined)
    throw new BadAddress("`sslmode=verify-ca` needs `sslrootcert=FILE`. For a public authority, use `verify-full`.");
  return mode === "require" && root !== undefined ? "verify-ca" : mode;
}

function tlsOf(parameter: Parameter): TlsSettings {
  const usualRoot = join(homedir(), ".postgresql", "root.crt");
  const file: Parameter = (name) => parameter(name)?.replace(/^~(?=\/)/, () => homedir());
  const root = file("sslrootcert") ?? (existsSync(usualRoot) ? usualRoot : undefined);
  const [certFile, keyFile] = [file("sslcert"), file("sslkey")];
  if ((certFile === undefined) !== (keyFile === undefined))
    throw new BadAddress("Give both `sslcert` and `sslkey`, or neither.");
  const certificate = (pem: string): unknown => new X509Certificate(pem);
  const pem = {
    ...(root !== undefined && root !== "system" && { ca: readPem("sslrootcert", root, certificate) }),
    ...(certFile !== undefined && { cert: readPem("sslcert", certFile, certificate) }),
    ...(keyFile !== undefined && { key: readPem("sslkey", keyFile, createPrivateKey) }),
  };
  return { mode: modeOf(parameter, root), channelBinding: parameter("channel_binding") === "require", pem, keyFile };
}

/** Reads the address as libpq, and so `psql`, does. Throws `BadAddress`. */
export function postgresAddress(url: string, environment: Environment): PostgresAddress {
  const written = parametersOf(url);
  const parameter: Parameter = (name) => written.get(name) ?? given(environment, PARAMETERS[name]);
  const host = parameter("host") ?? (existsSync(USUAL_SOCKETS) ? USUAL_SOCKETS : "localhost");
  const [portText, isSocket] = [parameter("port") ?? "5432", host.startsWith("/")];
  const port = /^\d{1,5}$/.test(portText) ? Number(portText) : 0;
  if (port < 1 || port > 65_535 || !(isSocket || isIPv6(host) || /^[\w.-]+$/.test(host))) {
    throw new BadAddress(
      "It has no `HOST` or `HOST:PORT` where one belongs: write `postgres://USER:PASSWORD@HOST:PORT/DATABASE`. " +
        "In an env file, put it in single quotes, since a `#` begins a comment there.",
    );
  }
  const database = parameter("dbname") ?? parameter("user");
  const tls = tlsOf(parameter);
  return {
    kind: "postgres",
    location: `PostgreSQL at ${isIPv6(host) ? `[${host}]` : host}:${port}/${database ?? ""}`,
    host,
    port,
    user: parameter("user"),
    password: parameter("password"),
    database,
    options: parameter("options"),
    applicationName: parameter("application_name") ?? "planlock",
    tls: isSocket ? { ...tls, mode: "disable" } : tls,
  };
}
