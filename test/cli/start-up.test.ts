import { readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";

/** The files and packages that loading `file` loads, as built: an import of a type is gone by then. */
function load(file, loaded) {
  if (loaded.has(file)) return;
  loaded.add(file);
  if (!file.startsWith("dist/")) return;
  for (const [, name] of readFileSync(file, "utf8").matchAll(/^import (?:[^"]* from )?"([^"]+)"/gm))
    load(name.startsWith(".") ? posix.join(posix.dirname(file), name) : name, loaded);
}

test("the commands load no feature and no large package until one of them runs", () => {
  const main = "dist/src/cli/main.js";
  const commands = [...readFileSync(main, "utf8").matchAll(/import\("\.\/([^"]+)"\)/g)].map(([, name]) => name);
  expect(commands).toContain("doctor.js");
  const loaded = new Set<string>();
  for (const file of [main, ...commands.map((name) => `dist/src/cli/${name}`)]) load(file, loaded);
  const light =
    /^(node:.*|commander|zod|markdown-table|fastest-levenshtein)$|^dist\/src\/(cli|config|domain\/(text|stacks\/pool))\b/;
  expect([...loaded].filter((name) => !light.test(name))).toEqual([]);
});
