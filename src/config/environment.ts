import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import envPaths from "env-paths";
import { z } from "zod";
import type { Checked } from "../core/problem.ts";
import { code, messageOf } from "../core/text.ts";
import type { Keyring } from "../protocol/keyring.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

interface SharedSettings {
  redisUrl: string;
  keys: Keyring;
  operatorFile: string | undefined;
}

export interface ConsoleSettings {
  /** The origin that browsers use. */
  url: string;
  clientId: string;
  clientSecret: string;
  /** How long GitHub's word on a person's access is good for. */
  accessMs: number;
}

export interface ServerSettings extends SharedSettings {
  appId: number;
  privateKey: string;
  webhookSecret: string;
  host: string;
  port: number;
  apiUrl: string;
  gitUrl: string;
  /** How long a worker may be silent before it is doubted. As long again, and its run is lost. */
  leaseMs: number;
  sweepMs: number;
  githubTimeoutMs: number;
  /** Without one, anyone who reaches the server can read its metrics. */
  metricsToken: string | undefined;
  /** Undefined while the console is off. */
  console: ConsoleSettings | undefined;
}

export interface WorkerSettings extends SharedSettings {
  serverUrl: string;
  dataDir: string;
  leaseMs: number;
}

const KEY_REMEDY = "Set it to 64 hex digits, such as the output of `openssl rand -hex 32`, on every server and worker.";

const keyring = z
  .string(KEY_REMEDY)
  .regex(/^[0-9a-f]{64}(\s*,\s*[0-9a-f]{64})*$/i, KEY_REMEDY)
  .transform((list): Keyring => {
    const [newest = "", ...older] = list.split(/\s*,\s*/);
    return [Buffer.from(newest, "hex"), ...older.map((key) => Buffer.from(key, "hex"))];
  });

function seconds(fallback: number): z.ZodType<number> {
  const remedy = "Set it to a number of seconds, from 0.1 to 86400.";
  const value = z.coerce.number(remedy).min(0.1, remedy).max(86_400, remedy).default(fallback);
  return value.transform((count) => Math.round(count * 1000));
}

const sharedVariables = z.object({
  REDIS_URL: z.url({
    protocol: /^rediss?$/,
    error: "Set it to an address such as `redis://:PASSWORD@localhost:6379`.",
  }),
  PLANLOCK_KEY: keyring,
  PLANLOCK_CONFIG: z.string().optional(),
});

const APP_ID_REMEDY = "Set it to the number on the App's settings page.";
const PORT_REMEDY = "Set it to a port from 0 to 65535.";

const serverVariables = sharedVariables.extend({
  APP_ID: z.string(APP_ID_REMEDY).regex(/^[1-9]\d*$/, APP_ID_REMEDY),
  WEBHOOK_SECRET: z.string("Set it to the webhook secret on the App's settings page."),
  HOST: z.string().default("localhost"),
  PORT: z.coerce.number(PORT_REMEDY).int(PORT_REMEDY).min(0, PORT_REMEDY).max(65_535, PORT_REMEDY).default(3000),
  GHE_HOST: z
    .string()
    .regex(/^[^\s/@]+$/, "Set it to a host name with an optional port, without `https://` or a path.")
    .optional(),
  GHE_PROTOCOL: z.enum(["https", "http"], "Set it to `https` or `http`.").default("https"),
  PLANLOCK_LEASE_SECONDS: seconds(30),
  PLANLOCK_SWEEP_SECONDS: seconds(300),
  PLANLOCK_GITHUB_TIMEOUT_SECONDS: seconds(20),
  PLANLOCK_METRICS_TOKEN: z
    .string()
    .regex(/^[!-~]+$/, "Set it to ASCII without spaces, such as the output of `openssl rand -hex 32`.")
    .optional(),
});

const CLIENT_REMEDY = "To leave the console off, unset both `GITHUB_CLIENT_ID` and `GITHUB_CLIENT_SECRET`.";
const ORIGIN_REMEDY =
  "The console needs the address that browsers use, without a path, such as `https://planlock.example.com`.";

const consoleVariables = z.object({
  GITHUB_CLIENT_ID: z.string(`Set it to the client ID on the App's settings page. ${CLIENT_REMEDY}`),
  GITHUB_CLIENT_SECRET: z.string(`Generate a client secret on the App's settings page. ${CLIENT_REMEDY}`),
  PLANLOCK_URL: z
    .url({ protocol: /^https?$/, error: ORIGIN_REMEDY })
    .transform((url) => new URL(url.replace(/\/+$/, "")))
    .refine(({ href, origin }) => href === `${origin}/`, ORIGIN_REMEDY),
  PLANLOCK_ACCESS_SECONDS: seconds(30),
});

const workerVariables = sharedVariables.extend({
  PLANLOCK_URL: z
    .url({
      protocol: /^https?$/,
      error: "Set it to the server's address, such as `http://localhost:3000`.",
    })
    .transform((url) => url.replace(/\/+$/, "")),
  PLANLOCK_LEASE_SECONDS: seconds(30),
});

/** An empty variable counts as unset, since that is what compose files and templates leave behind. */
export function given(environment: Environment, name: string): string | undefined {
  const value = environment[name]?.trim();
  return value === "" ? undefined : value;
}

function read<Schema extends z.ZodObject>(schema: Schema, environment: Environment): Checked<z.infer<Schema>> {
  const names = Object.keys(schema.shape);
  const parsed = schema.safeParse(Object.fromEntries(names.map((name) => [name, given(environment, name)])));
  if (parsed.success) return { ok: true, value: parsed.data };
  const problems = parsed.error.issues.map((issue) => {
    const name = String(issue.path[0]);
    const fault = given(environment, name) === undefined ? "not set" : "not valid";
    return { summary: `${code(name)} is ${fault}.`, remedy: issue.message };
  });
  return { ok: false, problems };
}

/** Takes the forms that Probot takes: PEM, PEM with `\n` spelt out, or base64 of PEM. */
function readPrivateKey(environment: Environment): Checked<string> {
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

export function dataDirectory(environment: Environment): string {
  return resolve(given(environment, "PLANLOCK_DATA_DIR") ?? envPaths("planlock", { suffix: "" }).cache);
}

export function downloadDirectory(environment: Environment, dataDir: string): string {
  return resolve(given(environment, "PLANLOCK_DOWNLOAD_DIR") ?? resolve(dataDir, "downloads"));
}

export interface EngineSettings {
  /** Which of an engine's assets to take. */
  os: string | undefined;
  arch: string | undefined;
  token: string | undefined;
  /** The GitHub that `token` is for, where no server says so. */
  gitUrl: string;
}

export function engineSettings(environment: Environment): EngineSettings {
  const host = given(environment, "GHE_HOST");
  const protocol = host !== undefined && given(environment, "GHE_PROTOCOL") === "http" ? "http" : "https";
  return {
    os: given(environment, "PLANLOCK_ENGINE_OS"),
    arch: given(environment, "PLANLOCK_ENGINE_ARCH"),
    token: given(environment, "PLANLOCK_ENGINE_TOKEN"),
    gitUrl: `${protocol}://${host ?? "github.com"}`,
  };
}

/** Where `planlock start` keeps its Redis. Unlike the caches, it must not lie where a clean-up may empty it. */
export function recordsDirectory(environment: Environment): string {
  return resolve(given(environment, "PLANLOCK_DATA_DIR") ?? envPaths("planlock", { suffix: "" }).data);
}

/** What the operating commands need. */
export function operatorAccess(environment: Environment): Checked<{ serverUrl: string; keys: Keyring }> {
  const withDefault = { ...environment, PLANLOCK_URL: given(environment, "PLANLOCK_URL") ?? "http://localhost:3000" };
  const variables = read(workerVariables.pick({ PLANLOCK_URL: true, PLANLOCK_KEY: true }), withDefault);
  if (!variables.ok) return variables;
  return { ok: true, value: { serverUrl: variables.value.PLANLOCK_URL, keys: variables.value.PLANLOCK_KEY } };
}

const githubVariables = serverVariables.pick({ GHE_HOST: true, GHE_PROTOCOL: true });
type Addresses = Pick<ServerSettings, "apiUrl" | "gitUrl">;

function addressesOf({ GHE_HOST, GHE_PROTOCOL }: z.infer<typeof githubVariables>): Addresses {
  if (GHE_HOST === undefined) return { apiUrl: "https://api.github.com", gitUrl: "https://github.com" };
  return { apiUrl: `${GHE_PROTOCOL}://${GHE_HOST}/api/v3`, gitUrl: `${GHE_PROTOCOL}://${GHE_HOST}` };
}

export function githubAddresses(environment: Environment): Checked<Addresses> {
  const variables = read(githubVariables, environment);
  return variables.ok ? { ok: true, value: addressesOf(variables.value) } : variables;
}

function consoleSettings(environment: Environment): Checked<ConsoleSettings | undefined> {
  if (["GITHUB_CLIENT_ID", "GITHUB_CLIENT_SECRET"].every((name) => given(environment, name) === undefined))
    return { ok: true, value: undefined };
  const variables = read(consoleVariables, environment);
  if (!variables.ok) return variables;
  const { value } = variables;
  return {
    ok: true,
    value: {
      url: value.PLANLOCK_URL.origin,
      clientId: value.GITHUB_CLIENT_ID,
      clientSecret: value.GITHUB_CLIENT_SECRET,
      accessMs: value.PLANLOCK_ACCESS_SECONDS,
    },
  };
}

export function serverSettings(environment: Environment): Checked<ServerSettings> {
  const variables = read(serverVariables, environment);
  const privateKey = readPrivateKey(environment);
  const signIn = consoleSettings(environment);
  if (!variables.ok || !privateKey.ok || !signIn.ok) {
    return { ok: false, problems: [variables, privateKey, signIn].flatMap((part) => (part.ok ? [] : part.problems)) };
  }
  const { value } = variables;
  return {
    ok: true,
    value: {
      redisUrl: value.REDIS_URL,
      keys: value.PLANLOCK_KEY,
      operatorFile: value.PLANLOCK_CONFIG,
      appId: Number(value.APP_ID),
      privateKey: privateKey.value,
      webhookSecret: value.WEBHOOK_SECRET,
      host: value.HOST,
      port: value.PORT,
      ...addressesOf(value),
      leaseMs: value.PLANLOCK_LEASE_SECONDS,
      sweepMs: value.PLANLOCK_SWEEP_SECONDS,
      githubTimeoutMs: value.PLANLOCK_GITHUB_TIMEOUT_SECONDS,
      metricsToken: value.PLANLOCK_METRICS_TOKEN,
      console: signIn.value,
    },
  };
}

export function workerSettings(environment: Environment): Checked<WorkerSettings> {
  const variables = read(workerVariables, environment);
  if (!variables.ok) return variables;
  const { value } = variables;
  return {
    ok: true,
    value: {
      redisUrl: value.REDIS_URL,
      keys: value.PLANLOCK_KEY,
      serverUrl: value.PLANLOCK_URL,
      dataDir: dataDirectory(environment),
      operatorFile: value.PLANLOCK_CONFIG,
      leaseMs: value.PLANLOCK_LEASE_SECONDS,
    },
  };
}
