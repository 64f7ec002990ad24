import { createHash } from "node:crypto";
import { DEFAULT_LIMITS } from "../../../src/config/allowlist.ts";
import type { Limits } from "../../../src/core/discovery.ts";
import { compare } from "../../../worker/discovery/compare.ts";
import { Sources } from "../../../worker/discovery/sources.ts";
import type { Tree } from "../../../worker/discovery/tree.ts";
import type { Entry } from "../../../worker/workspace/git-objects.ts";
import type { Files } from "./origin.ts";

const sources = new Sources();

export const backend = (key: string, more = ""): string =>
  `terraform {\n  backend "s3" {\n    bucket = "b"\n    key = "${key}"\n    ${more}\n  }\n}\n`;
export const calls = (source: string, args = ""): string => `module "m" {\n  source = "${source}"\n  ${args}\n}\n`;
export const resource = (input = "1"): string => `resource "terraform_data" "x" {\n  input = ${input}\n}\n`;

function treeOf(files: Files): Tree {
  const entries = new Map<string, Entry>();
  const contents = new Map<string, Buffer>();
  for (const [path, content] of Object.entries(files)) {
    if (content === null) continue;
    const plain = typeof content === "string" || Buffer.isBuffer(content);
    const bytes = Buffer.from(plain ? content : "link" in content ? content.link : content.script);
    const kind = plain ? "file" : "link" in content ? "symlink" : "executable";
    entries.set(path, { kind, hash: createHash("sha1").update(bytes).digest("hex"), size: bytes.length });
    contents.set(path, bytes);
  }
  return { entries, read: async (paths) => paths.map((path) => contents.get(path)!) };
}

/** A change to files held in memory, for tables with too many rows to commit each. */
export function ask(before: Files, edits: Files, limits: Partial<Limits> = {}) {
  const base = treeOf(before);
  const question = { rules: base, base, merged: treeOf({ ...before, ...edits }), added: [], held: [], lists: [] };
  return compare({ ...question, limits: { ...DEFAULT_LIMITS, ...limits } }, { owner: "acme", repo: "infra", sources });
}

export async function answer(before: Files, edits: Files, limits: Partial<Limits> = {}) {
  const result = await ask(before, edits, limits);
  if (!result.ok) throw new Error(JSON.stringify(result.problems));
  return result.value;
}

/** The affected ids, with a `-` before those that are removed. */
export async function affected(before: Files, edits: Files): Promise<string[]> {
  return (await answer(before, edits)).stacks.map(({ id, removed }) => (removed ? `-${id}` : id));
}
