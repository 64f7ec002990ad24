import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { z } from "zod";
import type { Checked } from "../../domain/text/problem.ts";
import { given, readVariables, recordsDirectory, type Environment } from "./environment.ts";

export type DatabaseAddress = { kind: "postgres"; url: string } | { kind: "embedded"; directory: string };

const REMEDY =
  "Set it to `postgres://USER:PASSWORD@HOST/DATABASE`, or to `file:DIRECTORY` for one server with the embedded database.";

/** `DATABASE_URL`. */
export const databaseAddress = z.union(
  [
    z.url({ protocol: /^postgres(ql)?$/ }).transform((url): DatabaseAddress => ({ kind: "postgres", url })),
    z
      .string()
      .regex(/^file:./)
      .transform((url): DatabaseAddress => ({
        kind: "embedded",
        directory: url.startsWith("file:///") ? fileURLToPath(url) : resolve(url.slice("file:".length)),
      })),
  ],
  REMEDY,
);

/** `planlock start` needs no `DATABASE_URL`: it then has the embedded database, in its records directory. */
export function withDefaultDatabase(environment: Environment): Environment {
  if (given(environment, "DATABASE_URL") !== undefined) return environment;
  return { ...environment, DATABASE_URL: pathToFileURL(join(recordsDirectory(environment), "database")).href };
}

/** Where the database is, as `planlock start` finds it. Nothing is opened or created. */
export function findDatabase(environment: Environment): Checked<DatabaseAddress> {
  const schema = z.object({ DATABASE_URL: databaseAddress });
  return readVariables(schema, withDefaultDatabase(environment), (value) => value.DATABASE_URL);
}
