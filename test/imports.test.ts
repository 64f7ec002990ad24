import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";

/** A folder may import the layers below its own, and the few neighbours listed. */
const LAYERS = [
  ["core", "engine"],
  ["views", "config", "protocol"],
  ["github", "store", "queue", "bundles"],
  ["workflows"],
  ["console"],
  ["http"],
  ["toolchain"],
  ["cli", "demo"],
];
const SIDEWAYS = ["config>protocol", "store>bundles", "cli>demo", "demo>cli"];

const files = ["src", "worker"].flatMap((root) =>
  readdirSync(root, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => `${root}/${file}`),
);
const imports = files.flatMap((file) =>
  [...readFileSync(file, "utf8").matchAll(/(?:from |import\(|^import )"([^"]+)"/gm)].map(([, name]) => ({
    file,
    target: name.startsWith(".") ? posix.join(posix.dirname(file), name) : name,
  })),
);
const folderOf = (path) =>
  path.startsWith("worker/") ? "worker" : path.startsWith("src/") ? path.split("/")[1] : undefined;
const layerOf = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));

function isAllowed(from, to) {
  if (to === undefined || from === to) return true;
  if (from === "worker") return ["core", "engine", "config", "protocol", "queue", "bundles"].includes(to);
  if (to === "worker") return from === "cli" || from === "demo";
  return (layerOf(to) !== -1 && layerOf(to) < layerOf(from)) || SIDEWAYS.includes(`${from}>${to}`);
}

test("imports point one way", () => {
  expect(imports.length).toBeGreaterThan(500);
  expect(imports.filter(({ file, target }) => !isAllowed(folderOf(file), folderOf(target)))).toEqual([]);
});

test("the core and the views can reach no clock, file or network", () => {
  const pure = (file) => /^src\/(core|views)\//.test(file);
  const outside = new Set(
    imports.filter(({ file, target }) => pure(file) && folderOf(target) === undefined).map(({ target }) => target),
  );
  expect([...outside].toSorted()).toEqual([
    "cron-parser",
    "fastest-levenshtein",
    "markdown-table",
    "node:crypto",
    "node:util",
    "zod",
  ]);
  expect(
    files.filter((file) => pure(file) && /Date\.now|new Date|random|process\./.test(readFileSync(file, "utf8"))),
  ).toEqual([]);
});
