import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { z } from "zod";
import { packageFile } from "./package-files.ts";

const Manifest = z.object({
  default_permissions: z.record(z.string(), z.string()),
  default_events: z.array(z.string()),
});

/** What app.yml asks GitHub for. */
export function appGrants(): { permissions: Record<string, string>; events: string[] } {
  const manifest = Manifest.parse(parse(readFileSync(packageFile("app.yml"), "utf8")));
  return { permissions: manifest.default_permissions, events: manifest.default_events };
}
