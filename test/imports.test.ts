import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";

/** A folder may import only those on earlier lines. */
const LAYERS = [
  ["domain", "engine"],
  ["config"],
  ["protocol"],
  ["discovery", "toolchain"],
  ["rollback"],
  ["server", "worker"],
  ["demo"],
  ["cli"],
];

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

test("every folder has its place in the order", () => {
  expect(new Set(files.map(folderOf))).toEqual(new Set(LAYERS.flat()));
});

test("imports point one way", () => {
  const isAllowed = (from, to) => to === undefined || from === to || layerOf(to) < layerOf(from);
  expect(imports.length).toBeGreaterThan(500);
  const wrong = imports.filter(({ file, target }) => !isAllowed(folderOf(file), folderOf(target)));
  expect(wrong.map(({ file, target }) => `${file} > ${target}`)).toEqual([]);
});

test("no file imports itself through others, not even for a type", () => {
  const [done, circles] = [new Set(), []];
  const visit = (file, path) => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(" > "));
    if (done.has(file)) return;
    done.add(file);
    for (const { target } of imports.filter((edge) => edge.file === file)) visit(target, [...path, file]);
  };
  for (const file of files) visit(file, []);
  expect(circles).toEqual([]);
});

test("the domain and the comments can reach no clock, file or network", () => {
  const pure = (file) => /^src\/(domain|server\/comments)\//.test(file);
  const outside = new Set(
    imports.filter(({ file, target }) => pure(file) && !pure(target)).map(({ target }) => target),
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
