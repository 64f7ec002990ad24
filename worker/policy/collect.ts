import { posix } from "node:path";
import { Layout, type Tree } from "../../src/discovery/git/tree.ts";
import { filesAt, isData, isRego } from "../../src/discovery/inputs/policy-files.ts";
import { code, plural } from "../../src/domain/text/text.ts";
import { guardFor, type Source, takesPart } from "./rego.ts";

const MAX_FILES = 2000;
const MAX_BYTES = 32 * 1024 * 1024;

/** No file of the repository is put in conftest's own directory, where one could be taken for its configuration. */
const REGO = "_rego";
const DATA = "_data";
const GUARD = "_guard.rego";

/** One stack's policies, as conftest is given them. */
export interface Collection {
  /** By their paths from conftest's working directory. Empty when there is nothing to evaluate. */
  files: Map<string, Buffer | string>;
  flags: string[];
  errors: string[];
  /** Gives the files in a text their names in the repository. */
  unstage: (text: string) => string;
}

export async function collect(tree: Tree, paths: readonly string[]): Promise<Collection> {
  const layout = await Layout.of(tree);
  const found = paths.map((start) => ({ start, ...filesAt(layout, start) }));
  const unstage = (text: string): string =>
    text.replace(new RegExp(`(?<![\\w/])(?:${REGO}|${DATA}/(\\d+))/`, "g"), (_, index?: string) =>
      `${found[Number(index)]?.directory ?? "."}/`.replace(/^\.\//, ""),
    );
  const errors = found.flatMap(({ missing }) =>
    missing.map(
      (name) => `${code(name)} is missing, or is a submodule or a broken link. Commit it, or correct \`policies\`.`,
    ),
  );

  // Paths may overlap, and a rule or a value that is loaded twice conflicts with itself.
  const staged = new Map<string, { place: string; name: string; path: string }>();
  for (const [index, { directory, files }] of found.entries()) {
    for (const [name, path] of files) {
      const inner = posix.relative(directory, name);
      if (isRego(name)) staged.set(path, { place: `${REGO}/${name}`, name, path });
      else if (isData(name)) staged.set(`${path}\0${inner}`, { place: `${DATA}/${index}/${inner}`, name, path });
    }
  }
  const wanted = [...staged.values()];
  const bytes = wanted.reduce((sum, { path }) => sum + (tree.entries.get(path)?.size ?? 0), 0);
  if (wanted.length > MAX_FILES || bytes > MAX_BYTES) {
    errors.push(`They have more than ${plural(MAX_FILES, "file")}, or 32 MiB. Name narrower paths in \`policies\`.`);
    return { files: new Map(), flags: [], errors, unstage };
  }

  const contents = await tree.read(wanted.map(({ path }) => path));
  const sources = new Map<string, Source>();
  for (const [index, { name, path }] of wanted.entries()) {
    if (isRego(name) && !name.endsWith("_test.rego")) sources.set(path, { name, text: String(contents[index]) });
  }
  const all = [...sources.values()];
  for (const { start, files, missing } of found) {
    const own = [...files.values()].flatMap((path) => sources.get(path) ?? []);
    if (missing.length > 0 || (all.length > 0 && files.has(start) && isData(start)) || takesPart(own, all)) continue;
    errors.push(`${code(start)} has no \`deny\`, \`violation\` or \`warn\` rule. Add one, or correct \`policies\`.`);
  }
  if (all.length === 0) return { files: new Map(), flags: [], errors, unstage };

  const files = new Map<string, Buffer | string>(wanted.map(({ place }, index) => [place, contents[index] ?? ""]));
  const roots = new Set(wanted.flatMap(({ place }) => (place.startsWith(DATA) ? place.split("/", 2).join("/") : [])));
  const flags = [`--policy=${REGO}`, `--policy=${GUARD}`, ...[...roots].map((root) => `--data=${root}`)];
  return { files: files.set(GUARD, guardFor(all)), flags, errors, unstage };
}
