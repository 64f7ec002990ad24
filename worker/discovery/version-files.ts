import { posix } from "node:path";
import { exactVersion, isPartial, isPin, type Product, VERSION_FILES } from "../../src/config/binaries.ts";
import { decodeText } from "../../src/config/encoding.ts";
import type { Codebase } from "./codebase.ts";

/** The files of asdf and mise, which list many tools. In one directory, the first wins. */
const TOOL_LISTS = ["mise.toml", ".mise.toml", ".tool-versions"];
const NAMES = new Set([...Object.values(VERSION_FILES), ...TOOL_LISTS]);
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
    if (!TOOL_LISTS.includes(name)) return [];
    const written = name.endsWith(".toml")
      ? inMise(lines, PLUGINS[product])
      : lines.map((line) => line.split(/\s+/)).find(([plugin]) => plugin === PLUGINS[product])?.[1];
    return written === undefined ? [] : [{ product, file, isList: true, pin: pinOf(written) }];
  });
}

/** All at once, since each read starts a process. */
async function readAll({ layout }: Codebase): Promise<Map<string, VersionEntry[]>> {
  const names = [...layout.tree.entries.keys()].filter((path) => NAMES.has(path.slice(path.lastIndexOf("/") + 1)));
  const files = names
    .map((name) => ({ name, ...layout.resolve(name) }))
    .filter(({ kind, path }) => kind === "file" && (layout.tree.entries.get(path)?.size ?? 0) <= MAX_BYTES);
  const contents = await layout.tree.read(files.map(({ path }) => path));
  const texts = new Map(files.map(({ name }, index) => [name, decodeText(contents[index] ?? Buffer.of())]));
  return new Map(names.map((name) => [name, entriesIn(name, texts.get(name) ?? "")]));
}

const read = new WeakMap<Codebase, Promise<Map<string, VersionEntry[]>>>();

/** What the files at or above a directory say, nearest first. In one directory, a program's own file comes first. */
export async function versionEntries(codebase: Codebase, path: string): Promise<VersionEntry[]> {
  const reading = read.get(codebase) ?? readAll(codebase);
  read.set(codebase, reading);
  const files = await reading;
  function from(directory: string): VersionEntry[] {
    const here = [...NAMES].flatMap((name) => files.get(posix.join(directory, name)) ?? []);
    return directory === "." ? here : [...here, ...from(posix.dirname(directory))];
  }
  return files.size === 0 ? [] : from(path);
}
