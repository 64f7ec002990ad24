import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { Codebase } from "../../modules/codebase.ts";
import type { SourceFile } from "../../modules/module.ts";
import { yieldToEventLoop } from "../../pacing.ts";

const MAX_ROUNDS = 20;
const MAX_TEXT_BYTES = 256 * 1024;
const MAX_TOTAL_BYTES = 64 * 1024 * 1024;

type Form = "parsed" | "text";

/**
 * Evaluation does not wait, and each read of the tree starts a process. So a file that is not loaded yet is noted,
 * all that were noted are loaded at once, and whatever lacked one is evaluated again.
 */
export class Contents {
  /** Grows whenever a file is not loaded yet. A result that saw it grow is not to be kept. */
  misses = 0;
  readonly #codebase: Codebase;
  readonly #parsed = new Map<string, SourceFile>();
  readonly #texts = new Map<string, string>();
  readonly #wanted = { parsed: new Set<string>(), text: new Set<string>() };
  #bytes = 0;

  constructor(codebase: Codebase) {
    this.#codebase = codebase;
  }

  parsed(path: string): SourceFile | undefined {
    return this.#parsed.get(path) ?? this.#want("parsed", path);
  }

  text(path: string): string | undefined {
    const known = this.#texts.get(path);
    if (known !== undefined) return known;
    // A file that Terragrunt generates is not in the tree.
    const readable = this.#codebase.layout.resolve(path).kind === "file" && this.#sizeOf(path) <= MAX_TEXT_BYTES;
    return readable ? this.#want("text", path) : undefined;
  }

  async evaluateAll<Item, Result>(
    items: readonly Item[],
    evaluate: (item: Item) => Result,
  ): Promise<Map<Item, Result>> {
    const results = new Map<Item, Result>();
    let pending = items;
    for (let round = 0; pending.length > 0 && round < MAX_ROUNDS; round++) {
      await this.#load();
      const again: Item[] = [];
      for (const item of pending) {
        const { misses } = this;
        results.set(item, evaluate(item));
        if (this.misses !== misses) again.push(item);
        await yieldToEventLoop(this.#codebase.reader.signal);
      }
      pending = again;
    }
    return results;
  }

  #sizeOf(path: string): number {
    const { layout } = this.#codebase;
    return layout.tree.entries.get(layout.resolve(path).path)?.size ?? 0;
  }

  #want(form: Form, path: string): undefined {
    if (!this.#wanted[form].has(path)) {
      if (this.#bytes > MAX_TOTAL_BYTES) return undefined;
      this.#bytes += this.#sizeOf(path);
      this.#wanted[form].add(path);
    }
    this.misses += 1;
    return undefined;
  }

  async #load(): Promise<void> {
    const { layout } = this.#codebase;
    const [names, texts] = [[...this.#wanted.parsed], [...this.#wanted.text]];
    for (const file of await this.#codebase.parse(names)) this.#parsed.set(file.name, file);
    const contents = texts.length === 0 ? [] : await layout.tree.read(texts.map((path) => layout.resolve(path).path));
    for (const [index, path] of texts.entries())
      this.#texts.set(path, legacyHookDecode(contents[index] ?? Buffer.alloc(0)));
    for (const name of names) this.#wanted.parsed.delete(name);
    for (const path of texts) this.#wanted.text.delete(path);
  }
}
