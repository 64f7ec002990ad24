import { resolve } from "node:path";
import envPaths from "env-paths";
import { z } from "zod";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { addressesOn } from "./github-addresses.ts";
import type { Keyring } from "./keyring.ts";
import { parseWorkerToken, type WorkerToken } from "./worker-token.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface SharedSettings {
  redisUrl: string;
  keys: Keyring;
  operatorFile: string | undefined;
}

export interface WorkerSettings extends Omit<SharedSettings, "keys"> {
  serverUrl: string;
  token: WorkerToken;
  dataDir: string;
  leaseMs: number;
  /** What a server on the same machine keeps of its database there. A sandbox hides it. */
  databasePaths?: string[];
}

const KEY_REMEDY = "Set it to 64 hex digits, such as the output of `openssl rand -hex 32`, on every server.";

const keyring = z
  .string(KEY_REMEDY)
  .regex(/^[0-9a-f]{64}(\s*,\s*[0-9a-f]{64})*$/i, KEY_REMEDY)
  .transform((list): Keyring => {
    const [newest = "", ...older] = list.split(/\s*,\s*/);
    return [Buffer.from(newest, "hex"), ...older.map((key) => Buffer.from(key, "hex"))];
  });

const TOKEN_REMEDY =
  "Run `planlock worker-token --pool NAME` with a server's `PLANLOCK_KEY` and `PLANLOCK_URL`, and set it to what that " +
  "prints.";
const TOKEN_UPGRADE_STEP =
  `A worker no longer takes \`PLANLOCK_KEY\`. Upgrade the servers first. ${TOKEN_REMEDY} Then remove \`PLANLOCK_KEY\` ` +
  "from this worker, and keep its `PLANLOCK_DATA_DIR`. See docs/guides/upgrade.md.";

function workerToken(ifMissing: string): z.ZodType<WorkerToken, string> {
  return z.string(ifMissing).transform((text, context) => {
    const token = parseWorkerToken(text);
    if (token === undefined) context.addIssue(TOKEN_REMEDY);
    return token ?? z.NEVER;
  });
}

export function seconds(fallback: number): z.ZodType<number> {
  const remedy = "Set it to a number of seconds, from 0.1 to 86400.";
  const value = z.coerce.number(remedy).min(0.1, remedy).max(86_400, remedy).default(fallback);
  return value.transform((count) => Math.round(count * 1000));
}

export const sharedVariables = z.object({
  REDIS_URL: z.url({
    protocol: /^rediss?$/,
    error: "Set it to an address such as `redis://:PASSWORD@localhost:6379`.",
  }),
  PLANLOCK_KEY: keyring,
  PLANLOCK_CONFIG: z.string().optional(),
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

/** Checks the variables that `schema` names, and gives what `settingsOf` makes of them. */
export function readVariables<Schema extends z.ZodObject, Settings>(
  schema: Schema,
  environment: Environment,
  settingsOf: (variables: z.infer<Schema>) => Settings,
): Checked<Settings> {
  const names = Object.keys(schema.shape);
  const parsed = schema.safeParse(Object.fromEntries(names.map((name) => [name, given(environment, name)])));
  if (parsed.success) return { ok: true, value: settingsOf(parsed.data) };
  const problems = parsed.error.issues.map((issue) => {
    const name = String(issue.path[0]);
    const fault = given(environment, name) === undefined ? "not set" : "not valid";
    return { summary: `${code(name)} is ${fault}.`, remedy: issue.message };
  });
  return { ok: false, problems };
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
  const protocol = given(environment, "GHE_PROTOCOL") === "http" ? "http" : "https";
  return {
    os: given(environment, "PLANLOCK_ENGINE_OS"),
    arch: given(environment, "PLANLOCK_ENGINE_ARCH"),
    token: given(environment, "PLANLOCK_ENGINE_TOKEN"),
    gitUrl: addressesOn(given(environment, "GHE_HOST"), protocol).gitUrl,
  };
}

/** Where `planlock start` keeps its database and its Redis. Unlike the caches, it must not lie where a clean-up may empty it. */
export function recordsDirectory(environment: Environment): string {
  return resolve(given(environment, "PLANLOCK_DATA_DIR") ?? envPaths("planlock", { suffix: "" }).data);
}

/** A new key, which the servers' own remedy suggests, would be refused. */
const operatorKeyring = z.string("Set it to the value that the servers have.").pipe(keyring);

/** What the operating commands need. */
export function operatorAccess(environment: Environment): Checked<{ serverUrl: string; keys: Keyring }> {
  const withDefault = { ...environment, PLANLOCK_URL: given(environment, "PLANLOCK_URL") ?? "http://localhost:3000" };
  const schema = workerVariables.pick({ PLANLOCK_URL: true }).extend({ PLANLOCK_KEY: operatorKeyring });
  return readVariables(schema, withDefault, (value) => ({ serverUrl: value.PLANLOCK_URL, keys: value.PLANLOCK_KEY }));
}

/** A worker that has a token never reads the key, but whoever takes its machine over could. */
export function strayKey(environment: Environment): Problem | undefined {
  if (given(environment, "PLANLOCK_KEY") === undefined) return undefined;
  return {
    summary: "This worker is given `PLANLOCK_KEY`, which it does not use, and which opens every plan and every pool.",
    remedy: "Remove it from the worker's settings, and restart the worker.",
  };
}

export function workerSettings(environment: Environment): Checked<WorkerSettings> {
  const ifMissing = given(environment, "PLANLOCK_KEY") === undefined ? TOKEN_REMEDY : TOKEN_UPGRADE_STEP;
  const schema = workerVariables.omit({ PLANLOCK_KEY: true }).extend({ PLANLOCK_WORKER_TOKEN: workerToken(ifMissing) });
  return readVariables(schema, environment, (value) => ({
    token: value.PLANLOCK_WORKER_TOKEN,
    redisUrl: value.REDIS_URL,
    serverUrl: value.PLANLOCK_URL,
    dataDir: dataDirectory(environment),
    operatorFile: value.PLANLOCK_CONFIG,
    leaseMs: value.PLANLOCK_LEASE_SECONDS,
  }));
}
