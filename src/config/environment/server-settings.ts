import { z } from "zod";
import type { Checked } from "../../domain/text/problem.ts";
import { databaseAddressIn, type DatabaseAddress } from "./database-address.ts";
import {
  given,
  readVariables,
  seconds,
  sharedVariables,
  type Environment,
  type SharedSettings,
} from "./environment.ts";
import { addressesOn, type GitHubAddresses } from "./github-addresses.ts";
import { readPrivateKey } from "./private-key.ts";

export interface ConsoleSettings {
  /** The origin that browsers use. */
  url: string;
  clientId: string;
  clientSecret: string;
  /** How long GitHub's word on a person's access is good for. */
  accessMs: number;
}

export interface ServerSettings extends SharedSettings {
  database: DatabaseAddress;
  appId: number;
  privateKey: string;
  webhookSecret: string;
  host: string;
  port: number;
  /** `PLANLOCK_URL` as it was given, which is the issuer of identity tokens. */
  url: string | undefined;
  apiUrl: string;
  gitUrl: string;
  /** How long a worker may be silent before it is doubted. As long again, and its run is lost. */
  leaseMs: number;
  sweepMs: number;
  /** How long a green `planlock/apply` may wait to learn whether a merge bears on it. */
  mergeWaitMs: number;
  githubTimeoutMs: number;
  /** Without one, anyone who reaches the server can read its metrics. */
  metricsToken: string | undefined;
  /** Undefined while the console is off. */
  console: ConsoleSettings | undefined;
}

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
  PLANLOCK_MERGE_WAIT_SECONDS: seconds(5),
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

const githubVariables = serverVariables.pick({ GHE_HOST: true, GHE_PROTOCOL: true });

export function githubAddresses(environment: Environment): Checked<GitHubAddresses> {
  return readVariables(githubVariables, environment, (value) => addressesOn(value.GHE_HOST, value.GHE_PROTOCOL));
}

function consoleSettings(environment: Environment): Checked<ConsoleSettings | undefined> {
  if (["GITHUB_CLIENT_ID", "GITHUB_CLIENT_SECRET"].every((name) => given(environment, name) === undefined))
    return { ok: true, value: undefined };
  return readVariables(consoleVariables, environment, (value) => ({
    url: value.PLANLOCK_URL.origin,
    clientId: value.GITHUB_CLIENT_ID,
    clientSecret: value.GITHUB_CLIENT_SECRET,
    accessMs: value.PLANLOCK_ACCESS_SECONDS,
  }));
}

export function serverSettings(environment: Environment): Checked<ServerSettings> {
  const schema = serverVariables.extend({ DATABASE_URL: databaseAddressIn(environment) });
  const variables = readVariables(schema, environment, (value) => ({
    redisUrl: value.REDIS_URL,
    keys: value.PLANLOCK_KEY,
    operatorFile: value.PLANLOCK_CONFIG,
    database: value.DATABASE_URL,
    appId: Number(value.APP_ID),
    webhookSecret: value.WEBHOOK_SECRET,
    host: value.HOST,
    port: value.PORT,
    url: given(environment, "PLANLOCK_URL"),
    ...addressesOn(value.GHE_HOST, value.GHE_PROTOCOL),
    leaseMs: value.PLANLOCK_LEASE_SECONDS,
    sweepMs: value.PLANLOCK_SWEEP_SECONDS,
    mergeWaitMs: value.PLANLOCK_MERGE_WAIT_SECONDS,
    githubTimeoutMs: value.PLANLOCK_GITHUB_TIMEOUT_SECONDS,
    metricsToken: value.PLANLOCK_METRICS_TOKEN,
  }));
  const privateKey = readPrivateKey(environment);
  const signIn = consoleSettings(environment);
  if (variables.ok && privateKey.ok && signIn.ok)
    return { ok: true, value: { ...variables.value, privateKey: privateKey.value, console: signIn.value } };
  return { ok: false, problems: [variables, privateKey, signIn].flatMap((part) => (part.ok ? [] : part.problems)) };
}
