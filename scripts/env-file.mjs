import { existsSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";

/** The real environment wins, so that one setting can be changed for one run. */
export function loadEnvFile(file, environment) {
  if (!existsSync(file)) return;
  // As in src/config/environment/env-file.ts, which may not be built yet.
  const text = readFileSync(file, "utf8")
    .replace(/^[\uFEFF \t]+/gm, "")
    .replace(/\r\n?/g, "\n");
  for (const [name, value] of Object.entries(parseEnv(text)))
    environment[name.replace(/^[^]*\n(export )?/, "")] ??= value;
}
