import { readdirSync, readFileSync } from "node:fs";

const ROOT = "src/server/github";

/** The text of every file that may make a request to GitHub, by its path under src/server/github. */
export function githubSources(): Map<string, string> {
  const files = readdirSync(ROOT, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"));
  return new Map(files.map((file) => [file, readFileSync(`${ROOT}/${file}`, "utf8")]));
}
