import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";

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
