import { posix } from "node:path";
import { isBelow } from "../../config/repository/patterns.ts";
import type { Layout } from "../git/tree.ts";
import { firstGap, LISTED } from "../hcl/values.ts";
import { ancestorsOf } from "./disk.ts";
import { startOf } from "./input-set.ts";

const MAX_PATH_LENGTH = 1024;

/** Text that nothing marks as a path, such as `source_dir = "src"`. It is one if the tree has something by that name. */
export class BarePaths {
  readonly #texts = new Set<string>();
  /** What follows an unknown directory, such as the root of the checkout that a command prints. */
  readonly #ends = new Set<string>();

  add(text: string): void {
    if (text.length > MAX_PATH_LENGTH) return;
    if (/^[^/~\uE000-\uE003]/.test(text)) this.#texts.add(text);
    else if (/^\uE000\/[^/*?\uE000-\uE003]+(\/|$)/.test(text)) this.#ends.add(text.slice(2));
  }

  /** A value, and its words in case it is a command. A plain word of a sentence is not taken for a directory. */
  addWithWords(text: string): void {
    if (!/^\.\.?(\/|$)/.test(text)) this.add(text);
    const words = text.split(/[\s"'`;|&<>(),=]+/);
    if (words.length > 1) for (const word of words) if (/^(?!\.\.?\/).*[^./][./]/.test(word)) this.add(word);
  }

  /** The existing paths that these texts name, relative to `base`. */
  within(layout: Layout, base: string): string[] {
    const found = [...this.#texts].flatMap((text) => namedBy(text, layout, base));
    for (const end of this.#ends) {
      const paths = [base, ...ancestorsOf(base)].flatMap((start) => namedBy(end, layout, start));
      // The end of an address may be spelled like a directory that holds every stack.
      found.push(...paths.filter((path) => !isBelow(base, path)));
    }
    return found;
  }

  /** The paths that these texts would name if the tree had them. */
  sought(base: string): string[] {
    const starts = [base, ...ancestorsOf(base)];
    const ends = [...this.#ends].flatMap((end) => starts.map((start) => posix.join(start, startOf(end))));
    const texts = [...this.#texts].filter((text) => startOf(text) !== "." || /\.\w+$/.test(text));
    return [...texts.map((text) => posix.join(base, startOf(text))), ...ends.filter((path) => !isBelow(base, path))];
  }
}

function namedBy(text: string, layout: Layout, base: string): string[] {
  const gap = firstGap(text.replace(/[*?]/g, LISTED));
  const cut = gap === -1 ? text.length : text.lastIndexOf("/", gap) + 1;
  if (!mayExist(layout, base, text.slice(0, cut))) return [];
  const path = posix.join(base, text.slice(0, cut)).replace(/\/$/, "");
  const resolved = layout.resolve(path);
  if (resolved.kind === "missing") return [];
  if (gap === -1) return [path];
  // Only a directory or an extension tells `fn/${name}` and `run-${name}.md` from any other name.
  const [start, end] = [text.slice(cut, gap), /^[^/]*(\.\w+)$/.exec(text.slice(gap))?.[1] ?? ""];
  if (cut === 0 && end === "") return [];
  const names = layout.children(resolved.path).map((child) => posix.basename(child));
  return names.filter((name) => name.startsWith(start) && name.endsWith(end)).map((name) => posix.join(path, name));
}

/** A quick check before `resolve`, which caches every path that it is asked for, though few texts are paths. */
function mayExist(layout: Layout, base: string, text: string): boolean {
  const first = posix.join(base, text.split("/", 1)[0] ?? "");
  return layout.isDirectory(first) || layout.tree.entries.has(first);
}
