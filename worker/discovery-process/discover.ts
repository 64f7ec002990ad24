import type { Finding, FoundStack } from "../../src/discovery/changes/affected.ts";
import { allStacks } from "../../src/discovery/changes/all-stacks.ts";
import { type BranchMove, footprintOfMove } from "../../src/discovery/changes/branch-move.ts";
import { type Comparison, compare } from "../../src/discovery/changes/compare.ts";
import { footprintOfConflict } from "../../src/discovery/changes/footprint.ts";
import { checkoutTree, type Tree } from "../../src/discovery/git/tree.ts";
import { Sources } from "../../src/discovery/modules/sources.ts";
import type { Context } from "../../src/discovery/roots/context.ts";
import { DefaultBranch } from "../../src/discovery/roots/default-branch.ts";
import { ScanCache } from "../../src/discovery/roots/scan-cache.ts";
import type { TreeScan } from "../../src/discovery/roots/tree-scan.ts";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { Discovery, DiscoveryRequest } from "../../src/domain/stacks/discovery.ts";
import type { Footprint } from "../../src/domain/stacks/footprint.ts";
import type { Code, Stack } from "../../src/domain/stacks/stack.ts";
import type { StackOrList } from "../../src/domain/stacks/target-list.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import type { ModuleAccess, Remote } from "../../src/protocol/runs/messages.ts";
import { descendsFrom, filesInHistory } from "../checkout/ancestry.ts";
import type { GitCache } from "../checkout/git-cache.ts";
import type { GitRepository } from "../checkout/git-repository.ts";
import { pushedFiles } from "../checkout/pushed-files.ts";
import { tipBeforeMerge } from "../checkout/tip-before-merge.ts";

export interface DiscoveryMemory {
  sources: Sources;
  last: ScanCache;
}

export function discoveryMemory(): DiscoveryMemory {
  return { sources: new Sources(), last: new ScanCache() };
}

/** Green checks wait for a move's footprint, so the server has to hear soon that git is behind. */
const MOVE_WAIT_MS = 150;

const NOTHING: Discovery = { stacks: [], upstreams: [], known: [], freezes: [], notes: [] };

/**
 * Finds the affected stacks from git objects alone: nothing is checked out and no code of the repository runs.
 * A process that passes the same `memory` each time parses only new files, and scans a default branch only once.
 */
export async function discover(
  request: DiscoveryRequest,
  remote: Remote,
  git: GitCache,
  signal: AbortSignal,
  { sources, last }: DiscoveryMemory = discoveryMemory(),
  modules: ModuleAccess | null = null,
): Promise<Outcome> {
  const context = { owner: remote.owner, repo: remote.name, sources, signal };
  try {
    const found = await git.use(
      remote,
      signal,
      (repository) => discoverIn(repository, request, context, last),
      modules,
    );
    if (!found.ok)
      return { kind: "failed", problems: found.problems, ...(found.footprint && { footprint: found.footprint }) };
    const { untouched, ...discovery } = found.value;
    return { kind: "discovered", discovery, ...(untouched && { untouched }) };
  } finally {
    sources.trim();
  }
}

/** Once there is a merge, it is the merge itself that is looked at. */
async function codeOf(repository: GitRepository, { code, landed, moved }: DiscoveryRequest): Promise<Code> {
  const commits = [code.rules, code.base, code.head, landed].filter((commit) => commit !== null);
  await repository.fetch(commits, moved && MOVE_WAIT_MS);
  if (landed === null || code.head === null) return code;
  return { rules: code.rules, base: await tipBeforeMerge(repository.git, landed, code.head, code.base), head: landed };
}

async function discoverIn(
  repository: GitRepository,
  request: DiscoveryRequest,
  context: Context,
  last: ScanCache,
): Promise<Checked<Discovery & Pick<Comparison, "untouched">> & { footprint?: Footprint | undefined }> {
  const code = await codeOf(repository, request);
  const trees = new Map<string, Promise<Checked<Tree>>>();
  async function treeOf(base: string, head: string | null = null): Promise<Checked<Tree>> {
    const id = await repository.tree({ rules: base, base, head });
    if (!id.ok) return id;
    const tree = trees.get(id.value) ?? checkoutTree(repository, id.value);
    trees.set(id.value, tree);
    return tree;
  }

  async function scanApplied(applied: Code, held: DiscoveryRequest["held"]): Promise<Checked<TreeScan>> {
    const rules = await treeOf(applied.rules);
    if (!rules.ok) return rules;
    const tree = await treeOf(applied.base, applied.head);
    if (!tree.ok) return tree;
    const defaultBranch = await DefaultBranch.read(rules.value, request, context);
    return defaultBranch.ok ? defaultBranch.value.scan(tree.value, held) : defaultBranch;
  }
  const scans = new Map<string, Promise<Checked<TreeScan>>>();
  function scanOf(applied: Code, held: DiscoveryRequest["held"]): Promise<Checked<TreeScan>> {
    const key = `${applied.rules} ${applied.base} ${applied.head} ${held.length}`;
    const scan = scans.get(key) ?? scanApplied(applied, held);
    scans.set(key, scan);
    return scan;
  }

  const { head } = code;
  // A rewritten branch may have dropped commits that a pull request has too, and would now bring back.
  if (request.moved && !(head !== null && (await descendsFrom(repository.git, head, code.base))))
    return { ok: true, value: NOTHING };

  const [merged, base, history] = await Promise.all([
    treeOf(code.base, head),
    treeOf(code.base),
    head === null || request.moved || request.landed ? undefined : filesInHistory(repository.git, code.base, head),
  ]);
  if (!merged.ok) {
    const conflicts = history !== undefined && !(await repository.tree(code)).ok;
    return conflicts ? { ...merged, footprint: footprintOfConflict(history) } : merged;
  }
  if (!base.ok) return base;
  const rules = await treeOf(code.rules);
  if (!rules.ok) return rules;

  if (request.all)
    return last.use(base.value, request.lists, context, (cached) => allStacks(base.value, request, cached));
  if (request.moved) {
    const ends = { from: base.value, to: merged.value, limits: request.limits };
    const move: BranchMove = request.moved === "default-branch" ? ends : { ...ends, rules: rules.value };
    const footprint = await last.use(move.rules ?? move.from, [], context, (cached) => footprintOfMove(move, cached));
    return { ok: true, value: { ...NOTHING, ...(footprint && { footprint }) } };
  }

  const held = request.held.map(({ appliedFrom, ...hold }) => ({
    ...hold,
    applied: appliedFrom && {
      code: appliedFrom,
      scan: () => scanOf(appliedFrom, request.held),
      underItsRules: () => scanOf({ ...code, rules: appliedFrom.rules }, []),
    },
  }));
  const question = {
    ...request,
    rules: rules.value,
    base: base.value,
    merged: merged.value,
    held,
    history,
    pushed: request.since === undefined ? undefined : await pushedFiles(repository, code, request.since),
  };
  const answer = await last.use(rules.value, request.lists, context, (cached) => compare(question, cached));
  if (!answer.ok) return answer;
  const withCode = ({ from, ...stack }: FoundStack): Stack => ({
    ...stack,
    ...(typeof from === "object" &&
      stack.rules.policies && { rules: { ...stack.rules, policies: { ...stack.rules.policies, commit: code.rules } } }),
    code: from === "merged" ? code : from === "base" ? { ...code, head: null } : from,
  });
  const pinned = (found: Finding): StackOrList => {
    if (found.kind !== "targets") return withCode(found);
    const { lister, ...list } = found;
    return lister === undefined ? list : { ...list, lister: withCode(lister) };
  };
  const [stacks, upstreams] = [answer.value.stacks.map(pinned), answer.value.upstreams.map(pinned)];
  return { ok: true, value: { ...answer.value, stacks, upstreams } };
}
