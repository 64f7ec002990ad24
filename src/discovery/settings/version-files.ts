import { posix } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { exactVersion, isPartial, isPin, type Product, VERSION_FILES } from "../../config/repository/binaries.ts";
import { groupBy } from "../../domain/collections/group-by.ts";
import type { Layout } from "../git/tree.ts";
import { ancestorsOf } from "../inputs/disk.ts";

/** The files of mise and asdf, which list many tools, from the directory that they pin. The first wins, as in mise. */
const TOOL_LISTS = [
  ".mise.toml",
  "mise.toml",
  "mise/config.toml",
  ".mise/config.toml",
  ".config/mise.toml",
  ".config/mise/mise.toml",
  ".config/mise/config.toml",
  ".config/mise/conf.d/*.toml",
  ".tool-versions",
];
const NAMES = [...Object.values(VERSION_FILES), ...TOOL_LISTS];
const PLUGINS: Readonly<Record<Product, string>> = {
  tofu: "opentofu",
  terraform: "terraform",
  terragrunt: "terragrunt",
};
const MAX_BYTES = 64 * 1024;

/** What one file says of one program. */
export interface VersionEntry {
  product: Product;
  file: string;
  /** The file is a list of tools, and not this program's own. */
  isList: boolean;
  /** `system` is whichever is installed, and undefined is text that cannot be understood. */
  pin: string | undefined;
}

/** To a version manager, two numbers mean the newest patch. */
function pinOf(written: string): string | undefined {
  const text = written.trim().replace(/^prefix:/, "");
  if (text === "system") return text;
  if (text === "latest-stable") return "latest";
  if (isPartial(text)) return `~> ${text.replace(/^v/, "")}.0`;
  return exactVersion(text) ?? (isPin(text) ? text : undefined);
}

/** The first version that a line such as `terraform = "1.9"` gives, also in a list or as `{ version = "1.9" }`. */
function inMise(lines: readonly string[], plugin: string): string | undefined {
  let table = "";
  for (const line of lines) {
    if (line.startsWith("[")) table = `${line.replace(/[[\]\s]/g, "")}.`;
    const equals = line.indexOf("=");
    const key = `${table}${line.slice(0, equals).trim()}`.replace(/["']/g, "").replace(/\.version$/, "");
    if (equals === -1 || !key.startsWith("tools.") || key.slice("tools.".length).split(/[:/]/).at(-1) !== plugin)
      continue;
    const value = line.slice(equals + 1);
    return /["']([^"']*)["']/.exec(value.slice(Math.max(value.search(/\bversion\b/), 0)))?.[1] ?? "";
  }
  return undefined;
}

function entriesIn(file: string, text: string): VersionEntry[] {
  const name = posix.basename(file);
  const lines = text.split(/[\r\n]/).map((line) => line.replace(/#.*/, "").trim());
  return (["tofu", "terraform", "terragrunt"] as const).flatMap((product): VersionEntry[] => {
    if (name === VERSION_FILES[product]) return [{ product, file, isList: false, pin: pinOf(lines.join("\n")) }];
    if (Object.values(VERSION_FILES).includes(name)) return [];
    const written = name.endsWith(".toml")
      ? inMise(lines, PLUGINS[product])
      : lines.map((line) => line.split(/\s+/)).find(([plugin]) => plugin === PLUGINS[product])?.[1];
    return written === undefined ? [] : [{ product, file, isList: true, pin: pinOf(written) }];
  });
}

/** The directory that a file pins, and its place in NAMES. `.config/mise.toml` is not the `mise.toml` of `.config`. */
function placeOf(path: string): { name: string; directory: string; rank: number } | undefined {
  if (!/(\.toml|-versions?)$/.test(path)) return undefined;
  const general = `/${path}`.replace(/(?<=\/conf\.d\/)[^/]+(?=\.toml$)/, "*");
  const [form] = NAMES.filter((name) => general.endsWith(`/${name}`)).toSorted((a, b) => b.length - a.length);
  if (form === undefined) return undefined;
  return { name: path, directory: general.slice(1, -form.length - 1) || ".", rank: NAMES.indexOf(form) };
}

/** For a version file, the directory in and below which it counts. */
export function directoryPinnedBy(path: string): string | undefined {
  return placeOf(path)?.directory;
}

/** By the directory that they pin. */
export async function readVersionFiles(layout: Layout): Promise<Map<string, VersionEntry[]>> {
  const places = [...layout.tree.entries.keys()]
    .flatMap((path) => placeOf(path) ?? [])
    // In `conf.d`, the last name wins.
    .toSorted((a, b) => a.rank - b.rank || (a.name < b.name ? 1 : -1));
  const names = places.map(({ name }) => name);
  const texts = await layout.parseFiles(names, MAX_BYTES, legacyHookDecode);
  const entriesAt = (here: typeof places): VersionEntry[] =>
    here.flatMap(({ name }) => entriesIn(name, texts.get(name) ?? ""));
  return new Map([...groupBy(places, ({ directory }) => directory)].map(([path, here]) => [path, entriesAt(here)]));
}

/** What the files at or above a directory say, nearest first. In one directory, a program's own file comes first. */
export function versionEntries(files: ReadonlyMap<string, VersionEntry[]>, path: string): VersionEntry[] {
  return files.size === 0 ? [] : [path, ...ancestorsOf(path)].flatMap((directory) => files.get(directory) ?? []);
}
