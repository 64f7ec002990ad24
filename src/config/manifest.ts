import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { z } from "zod";
import { packageFile } from "./package-files.ts";

export const WEBHOOK_PATH = "/api/github/webhooks";

const Manifest = z.object({
  name: z.string(),
  description: z.string(),
  default_permissions: z.record(z.string(), z.string()),
  default_events: z.array(z.string()),
});

export function appManifest(): z.infer<typeof Manifest> {
  return Manifest.parse(parse(readFileSync(packageFile("app.yml"), "utf8")));
}

/** What app.yml asks GitHub for. */
export function appGrants(): { permissions: Record<string, string>; events: string[] } {
  const manifest = appManifest();
  return { permissions: manifest.default_permissions, events: manifest.default_events };
}
