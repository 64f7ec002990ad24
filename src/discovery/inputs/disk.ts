import { posix } from "node:path";
import { leavesRoot } from "../../config/repository/patterns.ts";
import type { Layout, Resolved } from "../git/tree.ts";
import { firstGap, LISTED, plain, ROOT, UNKNOWN } from "../hcl/values.ts";

/** `outside` is not in the repository. `matches` are the paths that a partly known one may be. */
export type Place =
  | { kind: "exact"; path: string }
  | { kind: "matches"; paths: readonly string[]; below: string }
  | { kind: "outside" }
  | { kind: "anywhere" };

/** Unknown text in a path that holds no slash. */
export const SEGMENT = UNKNOWN + LISTED;

export function absolute(path: string): string {
  return path === "." ? ROOT : `${ROOT}/${path}`;
}

export function relative(from: string, to: string): string {
  return posix.relative(`/${from}`, `/${to}`) || ".";
}

/** Where a path leads from `base`, or from the repository's root if it starts with ROOT. */
export function resolveFrom(base: string, path: string): string {
  return (path.startsWith(ROOT) ? posix.join(".", path.slice(1)) : posix.join(base, path)).replace(/\/$/, "");
}

/** From the nearest to the repository's root. */
export function ancestorsOf(path: string): string[] {
  const ancestors: string[] = [];
  for (let place = path; place !== "." && place !== "/";) ancestors.push((place = posix.dirname(place)));
  return ancestors;
}

/** Finds what a path names in the checkout, also when the path is only partly known. */
export class Disk {
  readonly layout: Layout;
  readonly #matches = new Map<string, string[]>();
  readonly #kinds = new Map<string, Resolved["kind"]>();

  constructor(layout: Layout) {
    this.layout = layout;
  }

  /** Where the tree has what is at a path. That is another place only in a directory that Terragrunt generates. */
  real(path: string): string {
    return path;
  }

  kind(path: string): Resolved["kind"] {
    const kind = this.#kinds.get(path) ?? this.#plainKind(path) ?? this.layout.resolve(path).kind;
    this.#kinds.set(path, kind);
    return kind;
  }

  /** `base` is the directory that a relative path starts from. */
  locate(marked: string, base: string): Place {
    const text = plain(marked);
    if (/^[/~]/.test(text)) return { kind: "outside" };
    const gap = firstGap(text);
    if (gap === -1) {
      const path = resolveFrom(base, text);
      return leavesRoot(path) ? { kind: "outside" } : { kind: "exact", path };
    }

    const cut = text.lastIndexOf("/", gap) + 1;
    const rest = text
      .slice(cut)
      .replace(/\/(\.?\/)+/g, "/")
      .replace(/\/\.?$/, "");
    const climb = `${rest}/`.lastIndexOf("/../");
    if (gap === 0 || climb !== -1) {
      // Only its end is known. What comes before may be any directory, the root too.
      const end = climb === -1 ? rest : UNKNOWN + rest.slice(climb + 3);
      return /[^\uE000\uE001/]/.test(end) ? this.#match(".", end, "/") : { kind: "anywhere" };
    }
    const directory = resolveFrom(base, text.slice(0, cut));
    return leavesRoot(directory) ? { kind: "outside" } : this.#match(directory, rest, "");
  }

  /** Every file and directory below one, by paths that start with `directory` even where that is a link. */
  below(directory: string, depth = Infinity): string[] {
    const real = this.layout.resolve(this.real(directory));
    const visit = (path: string, left: number): string[] =>
      left === 0 ? [] : this.layout.children(path).flatMap((child) => [child, ...visit(child, left - 1)]);
    const paths = real.kind === "directory" ? visit(real.path, depth) : [];
    return real.path === directory ? paths : paths.map((path) => posix.join(directory, relative(real.path, path)));
  }

  #match(directory: string, pattern: string, prefix: string): Place {
    const key = `${directory}\0${prefix}\0${pattern}`;
    const pieces = pattern.split(/[\uE000\uE001]/);
    const depth = firstGap(pattern.replaceAll(SEGMENT, "")) === -1 ? pattern.split("/").length : Infinity;
    const start = directory === "." ? 0 : directory.length + 1;
    const fits = (path: string): boolean => hasPieces(prefix + path.slice(start), pieces);
    const paths = this.#matches.get(key) ?? this.below(directory, depth).filter(fits);
    this.#matches.set(key, paths);
    return { kind: "matches", paths, below: this.layout.resolve(this.real(directory)).path };
  }

  /** Most paths lie in a directory that the tree has, so no link leads there and no walk is needed. */
  #plainKind(path: string): Resolved["kind"] | undefined {
    const { layout } = this;
    if (layout.isDirectory(path)) return "directory";
    const entry = layout.tree.entries.get(path);
    if (entry !== undefined) return entry.kind === "symlink" || entry.kind === "submodule" ? undefined : "file";
    return !/(^|\/)\.{0,2}$/.test(path) && layout.isDirectory(posix.dirname(path)) ? "missing" : undefined;
  }
}

/** Whether a text is the pieces in their order, with anything between them. */
export function hasPieces(text: string, pieces: readonly string[]): boolean {
  const [first = "", last = ""] = [pieces[0], pieces.at(-1)];
  if (!text.startsWith(first) || !text.endsWith(last)) return false;
  let at = first.length;
  for (const piece of pieces.slice(1, -1)) {
    const found = text.indexOf(piece, at);
    if (found === -1) return false;
    at = found + piece.length;
  }
  return at <= text.length - last.length;
}
