import { readFileSync } from "node:fs";
import { z } from "zod";
import { packageFile } from "./package-files.ts";

export function planlockVersion(): string {
  return z.object({ version: z.string() }).parse(JSON.parse(readFileSync(packageFile("package.json"), "utf8"))).version;
}
