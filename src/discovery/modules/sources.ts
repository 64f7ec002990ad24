import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { readInBatches, type Tree } from "../git/tree.ts";
import { childrenOf, type Expression, OPAQUE, UNREAD } from "../hcl/expression.ts";
import { type Parsed, parseFile, parseTemplate, type Syntax } from "../hcl/parser.ts";
import { UNKNOWN } from "../hcl/values.ts";
import { READS_A_FILE } from "../inputs/file-functions.ts";
import { yieldToEventLoop } from "../pacing.ts";

export const MAX_SOURCE_BYTES = 4 * 1024 * 1024;
const MAX_KEPT_BYTES = 16 * 1024 * 1024;

const TOO_LARGE: Parsed = {
  body: OPAQUE,
  fault: { summary: "The file is larger than 4 MiB.", remedy: "Split it into smaller files." },
};

/** The last segment of the checkout's path, which expressions can ask for. It is the repository's name unless one is given. */
export function checkoutName({ repo, checkout }: { sources: Sources; repo?: string; checkout?: string }): string {
  return checkout ?? repo ?? UNKNOWN;
}

/** Parsed files by blob hash, so that the trees of one discovery, and later discoveries, parse each file once. */
export class Sources {
  readonly #parsed = new Map<string, Parsed>();
  readonly #templates = new Map<string, boolean>();
  readonly #texts = new Map<string, string>();
  #bytes = 0;
  #textBytes = 0;

  /** Called between discoveries, to bound what is kept. */
  trim(): void {
    if (this.#bytes + this.#textBytes <= MAX_KEPT_BYTES) return;
    this.#texts.clear();
    this.#textBytes = 0;
    this.#parsed.clear();
    this.#templates.clear();
    this.#bytes = 0;
  }

  /** `name` decides the syntax and `path` the content; they differ for a symlink. */
  async parse(tree: Tree, files: readonly { name: string; path: string }[], signal?: AbortSignal): Promise<Parsed[]> {
    const wanted = files.map(({ name, path }) => {
      const { hash = "", size = 0 } = tree.entries.get(path) ?? {};
      const syntax = syntaxOf(name);
      return { path, size, syntax, key: `${syntax} ${hash}` };
    });
    const results = new Map(
      wanted.map(({ key, size }) => [key, size > MAX_SOURCE_BYTES ? TOO_LARGE : this.#parsed.get(key)]),
    );
    const unread = [...new Map(wanted.map((file) => [file.key, file])).values()].filter(({ key }) => !results.get(key));
    for await (const [{ key, size, syntax }, content] of readInBatches(tree, unread)) {
      const parsed = parseFile(content, syntax);
      results.set(key, parsed);
      this.#parsed.set(key, parsed);
      this.#bytes += size;
      await yieldToEventLoop(signal);
    }
    return wanted.map(({ key }) => results.get(key) ?? TOO_LARGE);
  }

  knownText(tree: Tree, path: string): string | undefined {
    return this.#texts.get(tree.entries.get(path)?.hash ?? "");
  }

  async texts(tree: Tree, paths: readonly string[]): Promise<[path: string, text: string][]> {
    const contents = await tree.read(paths);
    return paths.map((path, index) => {
      const text = legacyHookDecode(contents[index] ?? Buffer.alloc(0));
      if (this.#textBytes <= MAX_KEPT_BYTES) {
        this.#texts.set(tree.entries.get(path)?.hash ?? "", text);
        this.#textBytes += text.length;
      }
      return [path, text];
    });
  }

  /** Whether a template calls a function that reads a further file. */
  async readsFiles(tree: Tree, path: string): Promise<boolean> {
    const { hash = "", size = 0 } = tree.entries.get(path) ?? {};
    if (size > MAX_SOURCE_BYTES) return true;
    const reads =
      this.#templates.get(hash) ?? templateReads(this.knownText(tree, path) ?? (await tree.read([path])).toString());
    this.#templates.set(hash, reads);
    this.#bytes += 100;
    return reads;
  }
}

function templateReads(text: string): boolean {
  const reads = (part: Expression): boolean =>
    part === UNREAD ||
    (part.kind === "call" && (READS_A_FILE.test(part.name) || part.name === "fileset")) ||
    childrenOf(part).some(reads);
  return text.includes("file") && reads(parseTemplate(text) ?? UNREAD);
}

function syntaxOf(name: string): Syntax {
  if (/\.(tf|tofu|hcl)\.json$/.test(name)) return "json";
  return name.endsWith(".json") ? "json-values" : "native";
}
