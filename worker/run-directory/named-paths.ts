import { z } from "zod";

const WHOLE_STRING = /(?<!\\)"(\/[^"\\]{1,4096})"/g;
const WORD = /(?<![\w./}~-])(~|\$HOME|\$\{HOME\})?(\/[^\s"'`\\;|&<>()$,:=*]{1,4096})/g;

const Part = z.looseObject({ mode: z.unknown().optional(), values: z.unknown().optional() });

/**
 * The absolute paths that a plan's JSON mentions. Where no sandbox shows what a run wrote, they are the evidence of
 * which files its apply will read.
 */
export class NamedPaths {
  readonly #json: string;
  readonly #home: string;

  /** `home` is the run's, as it sees it. */
  constructor(json: string, home: string) {
    this.#json = json;
    this.#home = home;
  }

  mentions(text: string): boolean {
    return this.#json.includes(text);
  }

  /** As a value, or as a word of a command. */
  anywhere(): Set<string> {
    const words = [...this.#json.matchAll(WORD)].map(([, home, path = ""]) => (home ? this.#home + path : path));
    return new Set([...wholeStrings(this.#json), ...words]);
  }

  /**
   * As a value of a data source that the plan read, such as `archive_file`'s `output_path`. It parses the whole plan.
   */
  byDataSources(): Set<string> {
    const named = new Set<string>();
    const pending: unknown[] = [Part.parse(JSON.parse(this.#json)).prior_state];
    for (let part = pending.pop(); part !== undefined; part = pending.pop()) {
      if (typeof part !== "object" || part === null) continue;
      const { mode, values = null } = Part.safeParse(part).data ?? {};
      if (mode === undefined) for (const child of Object.values(part)) pending.push(child);
      else if (mode === "data") for (const path of wholeStrings(JSON.stringify(values))) named.add(path);
    }
    return named;
  }
}

function wholeStrings(json: string): string[] {
  return [...json.matchAll(WHOLE_STRING)].map(([, path = ""]) => path);
}
