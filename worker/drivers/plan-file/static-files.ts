import { dirname, join, relative, resolve } from "node:path";
import { z } from "zod";
import { parseJson } from "../../../src/protocol/json.ts";
import { type Baseline, isBelow } from "../../bundle/baseline.ts";
import { makeReadable } from "../../engines/tools-directory.ts";
import { onDisk } from "../../run-directory/run-paths.ts";
import { readPlainFile, resolveInside, writeForRun } from "../../run-directory/untrusted.ts";
import type { Session } from "../commands/session.ts";

const MAX_TOTAL_BYTES = 64 * 2 ** 20;
const MISSING_FILE = /no file exists at ("(?:[^"\\]|\\.)*")/g;
/** What the binary takes from its directory unasked. */
const READ_UNASKED =
  /^(\.terraform(?!\/modules\/[^/]+\/)|terraform\.d(\/|$)|[^/]*\.(tf|tofu|tfvars|tfstate)(\.json)?(\/|$))/i;

/**
 * A provider's `for_each` or a module's `source` may come from `file()`, which `show` evaluates again. So it gets a copy
 * of each file that it says is missing. None is executable, and the plan file alone decides the code and the changes.
 */
export class StaticFiles {
  /** Where `show` finds the copies under the names that the code uses. */
  readonly directory: string;
  readonly #session: Session;
  readonly #baseline: Baseline | undefined;
  readonly #root: string;
  readonly #copied = new Set<string>();
  #room = MAX_TOTAL_BYTES;

  constructor(session: Session, baseline: Baseline | undefined) {
    const { reading, tree } = session.site.paths;
    this.#session = session;
    this.#baseline = baseline;
    this.#root = join(reading, "files");
    this.directory = join(this.#root, relative(tree, session.directory));
  }

  /** `said` is what `show` printed in the directory `from`. False when it names nothing more that it may have. */
  async copyMissing(said: string, from: string): Promise<boolean> {
    if (!isBelow(this.#root, this.directory)) return false;
    const before = this.#copied.size;
    for (const [, quoted = ""] of said.replace(/\s+/g, " ").matchAll(MISSING_FILE)) {
      const name = relative(from, resolve(from, onDisk(this.#session.site.paths, parseJson(z.string(), quoted) ?? "")));
      const copy = join(this.directory, name);
      if (!isBelow(this.#root, copy) || READ_UNASKED.test(relative(this.directory, copy)) || this.#copied.has(copy))
        continue;
      const original = this.#find(relative(this.#root, copy));
      const content = original && (await readPlainFile(original, this.#room));
      if (!(content instanceof Buffer)) continue;
      this.#room -= content.length;
      makeReadable(dirname(copy));
      writeForRun(copy, content);
      this.#copied.add(copy);
    }
    return this.#copied.size > before;
  }

  /** Only inside the checkout, of which the baseline knows the part that runs share. */
  #find(path: string): string | undefined {
    const [{ tree }, baseline] = [this.#session.site.paths, this.#baseline];
    const committed = baseline?.file(join(baseline.tree, path));
    const shared = baseline && committed && isBelow(baseline.tree, committed.path) ? committed.intact?.at : undefined;
    return shared ?? resolveInside(tree, join(tree, path), "file");
  }
}
