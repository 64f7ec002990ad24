import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { z } from "zod";
import type { Checked } from "../../domain/text/problem.ts";
import { embeddedPaths } from "./embedded-directory.ts";
import { given, readVariables, recordsDirectory, type Environment } from "./environment.ts";
import { postgresAddress, type PostgresAddress } from "./postgres-address.ts";
import { BadAddress, percentDecoded } from "./postgres-url.ts";

export type DatabaseAddress = PostgresAddress | { kind: "embedded"; directory: string };

const REMEDY =
  "Set it to `postgres://USER:PASSWORD@HOST/DATABASE`, or to `file:DIRECTORY` for one server with the embedded database.";
const UPGRADE_STEP =
  `${REMEDY} To upgrade from a release that kept its records in Redis, name an empty database and leave ` +
  "`REDIS_URL` as it is: the first start imports them. See docs/guides/upgrade.md.";

/** Those of the environment's variables that can hold the database's password. */
export const DATABASE_SECRETS = ["DATABASE_URL", "PGPASSWORD", "POSTGRES_PASSWORD"];

/** After `file://` comes a URL's path, with its escapes. After `file:` alone comes a path as it stands. */
function directoryOf(url: string): string {
  const [, slashes, written = ""] = /^file:(\/\/(?:localhost(?=\/))?)?(.*)$/is.exec(url) ?? [];
  if (written === "")
    throw new BadAddress("It names no directory. Write one, as in `file:/var/lib/planlock/database`.");
  if (slashes !== undefined && !/^(~|\.\.?)?\//.test(written))
    throw new BadAddress("After `file://` comes a host's name. Write `file:/ABSOLUTE/PATH` or `file:RELATIVE/PATH`.");
  if (/\?\w+=/.test(written)) throw new BadAddress("The embedded database takes no parameters. Leave them out.");
  const path = slashes === undefined ? written : percentDecoded(written);
  // No shell expands a `~` that follows `file:`, and an env file expands none at all.
  if (/^~(\/|$)/.test(path)) return resolve(join(homedir(), path.slice(1)));
  if (/^[~$]/.test(path)) throw new BadAddress("Only `~/` is expanded in it. Write the directory's path in full.");
  return resolve(path);
}

/** `DATABASE_URL`. libpq's variables in `environment`, such as `PGPASSWORD`, fill in what it leaves out. */
export function databaseAddressIn(environment: Environment): z.ZodType<DatabaseAddress, string> {
  return z.string(UPGRADE_STEP).transform((url, context): DatabaseAddress => {
    try {
      if (/^postgres(ql)?:\/\//i.test(url)) return postgresAddress(url, environment);
      if (/^file:/i.test(url)) return { kind: "embedded", directory: directoryOf(url) };
      throw new BadAddress(REMEDY);
    } catch (error) {
      if (!(error instanceof BadAddress)) throw error;
      context.addIssue(error.message);
      return z.NEVER;
    }
  });
}

/** An address that stands by itself. */
export const databaseAddress = databaseAddressIn({});

export function defaultDatabaseDirectory(environment: Environment): string {
  return join(recordsDirectory(environment), "database");
}

/** `planlock start` needs no `DATABASE_URL`: it then has the embedded database, in its records directory. */
export function withDefaultDatabase(environment: Environment): Environment {
  if (given(environment, "DATABASE_URL") !== undefined) return environment;
  return { ...environment, DATABASE_URL: pathToFileURL(defaultDatabaseDirectory(environment)).href };
}

/** Where the database is, as `planlock start` finds it. Nothing is opened or created. */
export function findDatabase(environment: Environment): Checked<DatabaseAddress> {
  const schema = z.object({ DATABASE_URL: databaseAddressIn(environment) });
  return readVariables(schema, withDefaultDatabase(environment), (value) => value.DATABASE_URL);
}

/** The files on this machine that hold the records, or the key to them. */
export function databasePaths(environment: Environment): string[] {
  const found = findDatabase(environment);
  if (!found.ok) return [];
  return found.value.kind === "embedded"
    ? embeddedPaths(found.value.directory)
    : [found.value.tls.keyFile ?? []].flat();
}

/**
 * Gives this process's environment, and takes the key, the worker's token and the database's address and password out
 * of `process.env`, so that no child inherits them.
 */
export function takeEnvironment(): Environment {
  const whole = { ...process.env };
  for (const name of ["PLANLOCK_KEY", "PLANLOCK_WORKER_TOKEN", ...DATABASE_SECRETS]) delete process.env[name];
  return whole;
}
