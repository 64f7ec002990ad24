import { createHash } from "node:crypto";
import { CONFIG_FILES } from "../../config/repository/repository.ts";
import type { Checked } from "../../domain/text/problem.ts";
import type { Tree } from "../git/tree.ts";
import { type ScannedTree, scanWithGraph } from "../local/local.ts";
import type { Context } from "../roots/context.ts";

const [FILE] = CONFIG_FILES;

/** What `planlock validate` would see with this as the tree's planlock.yml. */
export async function tryConfig(config: string, tree: Tree, context: Context): Promise<Checked<ScannedTree>> {
  const bytes = Buffer.from(config);
  const entries = new Map(tree.entries);
  for (const name of CONFIG_FILES) entries.delete(name);
  entries.set(FILE, { kind: "file", size: bytes.length, hash: createHash("sha1").update(bytes).digest("hex") });
  const read = async (paths: readonly string[]): Promise<Buffer[]> => {
    const others = (await tree.read(paths.filter((path) => path !== FILE))).toReversed();
    return paths.map((path) => (path === FILE ? bytes : (others.pop() ?? Buffer.of())));
  };
  return scanWithGraph({ entries, read }, context);
}
