import { posix } from "node:path";
import { exactVersion, type Product } from "../../src/config/binaries.ts";
import { decodeText } from "../../src/config/encoding.ts";
import type { StackKeys } from "../../src/config/repository.ts";
import { TOOL_KEYS } from "../../src/config/resolve.ts";
import type { Problem } from "../../src/core/problem.ts";
import type { Settings } from "../../src/core/stack.ts";
import { code } from "../../src/core/text.ts";
import type { Codebase } from "./codebase.ts";
import type { Root } from "./root.ts";

const NAMES: Readonly<Record<Product, string>> = {
  tofu: ".opentofu-version",
  terraform: ".terraform-version",
  terragrunt: ".terragrunt-version",
};
const MAX_BYTES = 4096;

export interface Versions {
  settings: Pick<Settings, "binary" | "binaryVersion" | "terragruntVersion">;
  /** The version files that decided. */
  files: string[];
  problems: Problem[];
}

const read = new WeakMap<Codebase, Promise<Map<string, string | undefined>>>();

/** All at once, since each read starts a process. A file that holds no exact version has undefined. */
async function readAll({ layout }: Codebase): Promise<Map<string, string | undefined>> {
  const wanted = Object.values(NAMES);
  const names = [...layout.tree.entries.keys()].filter(
    (path) => path.endsWith("-version") && wanted.includes(posix.basename(path)),
  );
  const files = names
    .map((name) => ({ name, ...layout.resolve(name) }))
    .filter(({ kind, path }) => kind === "file" && (layout.tree.entries.get(path)?.size ?? 0) <= MAX_BYTES);
  const contents = await layout.tree.read(files.map(({ path }) => path));
  const versions = new Map<string, string | undefined>(names.map((name) => [name, undefined]));
  for (const [index, { name }] of files.entries()) {
    versions.set(name, exactVersion(decodeText(contents[index] ?? Buffer.of()).replace(/#.*/g, "")));
  }
  return versions;
}

/**
 * What a stack's keys pin, or else the nearest version file at or above its directory. Without `binary`, that file
 * also says which of the two it is.
 */
export async function versionsFor(
  codebase: Codebase,
  { path, isUnit }: { path: string; isUnit: boolean },
  keys: Pick<StackKeys, "binary" | "binary_version" | "terragrunt_version">,
): Promise<Versions> {
  const reading = read.get(codebase) ?? readAll(codebase);
  read.set(codebase, reading);
  const versions = await reading;
  function nearest(products: readonly Product[], directory = path): { product: Product; file: string } | undefined {
    if (versions.size === 0) return undefined;
    const here = products.map((product) => ({ product, file: posix.join(directory, NAMES[product]) }));
    const found = here.find(({ file }) => versions.has(file));
    return found ?? (directory === "." ? undefined : nearest(products, posix.dirname(directory)));
  }

  const binary = keys.binary ?? nearest(["tofu", "terraform"])?.product ?? "tofu";
  const result: Versions = { settings: { binary }, files: [], problems: [] };
  const pins = [
    ["binary_version", "binaryVersion", binary === "tofu" || binary === "terraform" ? binary : undefined],
    ...(isUnit ? [["terragrunt_version", "terragruntVersion", "terragrunt"] as const] : []),
  ] as const;
  for (const [key, setting, product] of pins) {
    const file = keys[key] || product === undefined ? undefined : nearest([product])?.file;
    const version = file === undefined ? keys[key] : versions.get(file);
    if (version) result.settings[setting] = version;
    if (file === undefined) continue;
    result.files.push(file);
    if (version !== undefined) continue;
    result.problems.push({
      summary: `${code(file)} does not hold an exact version, and a plan must be bound to one.`,
      remedy: `Write three numbers, such as \`1.11.5\`, or set ${code(key)} in planlock.yml, which wins over the file.`,
      file,
    });
  }
  return result;
}

/** `proposed` is the stack as its tree's version files would have it. */
export function withVersionNote(root: Root, proposed: Root): Root {
  const [key] = TOOL_KEYS.find(([, field]) => root.settings[field] !== proposed.settings[field]) ?? [];
  if (key === undefined) return root;
  const summary = `The change that version files make to ${code(key)} takes effect after the merge.`;
  const remedy = "Plans made before then use the default branch's value.";
  const notes = [...root.tooling.notes, { summary, remedy, file: proposed.tooling.files[0] }];
  return { ...root, tooling: { ...root.tooling, notes } };
}
