import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** A file at the package's root, which lies one level further up from the built code than from its source. */
export function packageFile(name: string): string {
  let directory = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(directory, "app.yml")) && directory !== dirname(directory)) directory = dirname(directory);
  return join(directory, name);
}
