import { createHash } from "node:crypto";
import { DEFAULT_LIMITS } from "../../src/config/operator/allowlist.ts";
import type { CompareRequest } from "../../src/discovery/changes/change.ts";
import { compare } from "../../src/discovery/changes/compare.ts";
import type { Entry } from "../../src/discovery/git/git-objects.ts";
import type { Tree } from "../../src/discovery/git/tree.ts";
import { Sources } from "../../src/discovery/modules/sources.ts";
import type { Limits } from "../../src/domain/stacks/discovery.ts";
import type { Files } from "./origin.ts";

const sources = new Sources();

export const backend = (key: string, more = ""): string =>
  `terraform {\n  backend "s3" {\n    bucket = "b"\n    key = "${key}"\n    ${more}\n  }\n}\n`;
export const calls = (source: string, args = ""): string => `module "m" {\n  source = "${source}"\n  ${args}\n}\n`;
export const resource = (input = "1"): string => `resource "terraform_data" "x" {\n  input = ${input}\n}\n`;

export function treeOf(files: Files): Tree {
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
export function ask(before: Files, edits: Files, limits: Partial<Limits> = {}, more: Partial<CompareRequest> = {}) {
  const base = treeOf(before);
  const question = {
    rules: base,
    base,
    merged: treeOf({ ...before, ...edits }),
    added: [],
    held: [],
    lists: [],
    ...more,
  };
  return compare({ ...question, limits: { ...DEFAULT_LIMITS, ...limits } }, { owner: "acme", repo: "infra", sources });
}

export async function answer(
  before: Files,
  edits: Files,
  limits: Partial<Limits> = {},
  more: Partial<CompareRequest> = {},
) {
  const result = await ask(before, edits, limits, more);
  if (!result.ok) throw new Error(JSON.stringify(result.problems));
  return result.value;
}

/** The affected ids, with a `-` before those that are removed. */
export async function affected(before: Files, edits: Files): Promise<string[]> {
  return (await answer(before, edits)).stacks.map(({ id, removed }) => (removed ? `-${id}` : id));
}

/** Why a change is refused, as the command line would print it. */
export async function refused(before: Files, edits: Files, limits: Partial<Limits> = {}): Promise<string[]> {
  const result = await ask(before, edits, limits);
  if (result.ok) return [];
  return result.problems.map(({ file, line, summary, remedy }) => `${file}:${line}: ${summary} ${remedy}`);
}

/** The answer's stacks and upstreams by id, with an id wherever there is a state. */
export async function linked(before: Files, edits: Files, more: Partial<CompareRequest> = {}) {
  const { stacks, upstreams } = await answer(before, edits, {}, more);
  const ids = new Map([...stacks, ...upstreams].map(({ state, id }) => [state, id]));
  const named = (list: typeof stacks) =>
    JSON.parse(JSON.stringify(Object.fromEntries(list.map((one) => [one.id, one]))), (_, v) => ids.get(v) ?? v);
  return { stacks: named(stacks), upstreams: named(upstreams) };
}

export const yml = (...lines: string[]): Files => ({ "planlock.yml": lines.join("\n") });
export const entries = (...items: string[]): Files => yml("stacks:", ...items.map((item) => `  - {${item}}`));
export const plainStacks = (...paths: string[]): Files =>
  Object.fromEntries(paths.map((path) => [`${path}/main.tf`, backend(path)]));
