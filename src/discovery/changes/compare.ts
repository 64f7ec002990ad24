import { directoryOf } from "../../domain/commands/selection.ts";
import type { Discovery, Project } from "../../domain/stacks/discovery.ts";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { code, some } from "../../domain/text/text.ts";
import { changedPaths } from "../git/tree.ts";
import { faultsOf } from "../graph/faults.ts";
import { Graph } from "../graph/graph.ts";
import { isConfigFile } from "../inputs/input-set.ts";
import { brokenNotes, engineFileNotes, strayNotes, toolingNotes } from "../notes/file-notes.ts";
import { binaryNotes, edgeNotes, faultNotes } from "../notes/graph-notes.ts";
import { refusalFor } from "../notes/limits.ts";
import { policyNotes } from "../notes/rollout-notes.ts";
import { limitNotes, moveNotes, settingNotes } from "../notes/setting-notes.ts";
import { unmatchedNotes } from "../notes/unmatched.ts";
import type { Context } from "../roots/context.ts";
import { DefaultBranch } from "../roots/default-branch.ts";
import type { Fault } from "../roots/fault.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { clashesInFile } from "../settings/clashes.ts";
import { readConfig, sameConfig } from "../settings/config-file.ts";
import { blockedNotes } from "../states/shared-states.ts";
import { type AffectedStacks, findAffected, type Finding } from "./affected.ts";
import type { CompareRequest } from "./change.ts";
import { footprintOf } from "./footprint.ts";
import { withFormerAddresses } from "./former-addresses.ts";
import { reroutedBy } from "./stranded-states.ts";
import { unlistedNotes } from "./unlisted-workspaces.ts";
import { untouchedBy } from "./untouched.ts";

export interface Comparison extends Omit<Discovery, "stacks" | "upstreams" | "faults"> {
  stacks: Finding[];
  upstreams: Finding[];
  /** The states of `stacks` that `pushed` cannot bear on. */
  untouched?: string[];
}

/** The stacks that a change affects. The worker and the command line both ask here. */
export async function compare(request: CompareRequest, context: Context): Promise<Checked<Comparison>> {
  const paths = changedPaths(request.base, request.merged);
  const editsConfig = paths.some(isConfigFile);
  const onlyConfig = editsConfig && paths.every(isConfigFile);
  const trusted = await readConfig(request.rules);
  const proposed = sameConfig(request.rules, request.merged) ? trusted : await readConfig(request.merged);
  if (!trusted.config.ok && !onlyConfig) return refusalFor(trusted.config.problems.map(onDefaultBranch));
  if (!proposed.config.ok) return refusalFor(proposed.config.problems);
  const file = proposed.file ?? "planlock.yml";

  // What the change proposes is checked in full, also where it only takes effect after the merge.
  const later = editsConfig ? await DefaultBranch.of(request.merged, proposed.config.value, request, context) : null;
  const laterFaults = later?.ok ? await faultsIn(later.value.defaultScan) : [];
  const clashes = later?.ok ? clashesInFile(later.value.defaultScan) : [];
  if (clashes.length > 0) return refusalFor(clashes);
  const invalid = laterFaults.filter(({ inConfig }) => inConfig);
  if (!trusted.config.ok) return invalid.length > 0 ? refusalFor(invalid) : repair(request, file);

  const defaultBranch = await DefaultBranch.of(request.rules, trusted.config.value, request, context);
  if (!defaultBranch.ok) return onlyConfig ? repair(request, file) : defaultBranch;
  const base = await defaultBranch.value.scan(request.base, request.held);
  if (!base.ok) return base;
  const merged = await defaultBranch.value.scan(request.merged);
  if (!merged.ok) return merged;
  const change = { base: base.value, merged: merged.value, paths };

  // The first planlock.yml plans nothing by itself: until it is merged, no stack has the settings that it needs.
  const introduces = onlyConfig && trusted.file === null;
  const effective = introduces ? { ...change, base: change.merged } : change;
  const found = await findAffected(effective, request, defaultBranch.value);
  if (!found.ok) return refusalFor(invalid.length > 0 ? invalid : found.problems);
  const { stacks, upstreams, compared, roots, graphs, unclaimed, problems } = found.value;

  const faults = faultsOf(graphs.merged);
  const old = new Set((introduces ? await faultsIn(change.base) : faultsOf(graphs.base)).map(({ key }) => key));
  if (invalid.length > 0) {
    // Only the merged tree's graph can tell a removed stack from a typo.
    const now = new Map(faults.map((fault) => [fault.key, fault]));
    return refusalFor(invalid.map((fault) => now.get(fault.key) ?? fault));
  }
  const blocking = introduces ? [] : blockingFaults(faults, old, found.value);
  if (onlyConfig && blocking.some(({ key, inConfig }) => inConfig && old.has(key))) return repair(request, file);
  blocking.push(...laterFaults.filter(({ key }) => !old.has(key)));
  if (problems.length + blocking.length > 0) return refusalFor([...problems, ...blocking]);

  const notes = [
    ...(editsConfig && later?.ok ? settingNotes(change, later.value.defaultScan, file) : []),
    ...(editsConfig || stacks.some((stack) => stack.removed) ? unmatchedNotes(change.merged, file) : []),
    ...policyNotes(change, roots, editsConfig, file),
    ...moveNotes(change, defaultBranch.value, file),
    ...limitNotes(change, roots, defaultBranch.value, file),
    ...unlistedNotes(change),
    ...blockedNotes(roots, faults),
    ...strayNotes(change, unclaimed),
    ...brokenNotes(change.merged),
    ...(introduces ? [] : faultNotes(faults)),
    ...edgeNotes(graphs.merged, roots),
    ...binaryNotes(roots),
    ...toolingNotes(roots),
    ...engineFileNotes(change),
  ];
  const known = change.merged.roots.map(({ id }) => id);
  const rerouted = later?.ok ? reroutedBy(later.value.defaultScan, change) : [];
  const freezes = trusted.config.value.raw.freezes ?? [];
  const states = stacks.map(({ state }) => state);
  const untouched = request.pushed && (await untouchedBy(request.pushed, states, change));
  const { added, held, history } = request;
  const offDefault = request.rules !== request.base;
  const footprint =
    history && (await footprintOf(change, graphs, { stacks, upstreams, added, held, offDefault, history }));
  return {
    ok: true,
    value: {
      stacks: await withFormerAddresses(stacks, request, defaultBranch.value),
      upstreams,
      ...(compared.length > 0 && { compared }),
      ...(rerouted.length > 0 && { rerouted }),
      known,
      projects: projectsIn(change.merged),
      freezes,
      notes,
      ...(untouched && { untouched }),
      ...(footprint && { footprint }),
    },
  };
}

/** The stacks of which the id does not tell all that `atlantis plan` can ask for. */
function projectsIn({ roots }: TreeScan): Project[] {
  return roots.flatMap(({ id, path, settings, keys }) => {
    const [workspace, name] = [settings.workspace ?? "default", keys.project ?? null];
    return name !== null || workspace !== "default" || directoryOf(id) !== path ? { id, path, workspace, name } : [];
  });
}

async function faultsIn(scan: TreeScan): Promise<Fault[]> {
  const graph = await Graph.of(scan);
  if (graph.ok) return faultsOf(graph.value);
  const ofWholeTree = { roots: [], inConfig: false, breaksOrder: true };
  return graph.problems.map((problem) => ({ key: problem.summary, ...ofWholeTree, problem: () => problem }));
}

/** A fault that the base has too, outside planlock.yml, blocks only the changes that touch its stacks. */
function blockingFaults(faults: readonly Fault[], old: ReadonlySet<string>, affected: AffectedStacks): Fault[] {
  const reached = new Set(affected.roots);
  // A module that has only lost its last caller is not planned, so its faults do not block the change.
  const abandoned = (root: Root): boolean => !reached.has(root) && affected.graphs.base.scan.match(root) === undefined;
  return faults.filter(
    ({ key, inConfig, roots, breaksOrder, breaksReads }) =>
      inConfig ||
      (!old.has(key) && !roots.every(abandoned)) ||
      roots.some((root) => (breaksOrder || breaksReads ? reached : affected.direct).has(root)),
  );
}

/** The default branch gives no usable rules, and the change touches nothing else. It must be able to merge. */
function repair({ held }: CompareRequest, file: string): Checked<Comparison> {
  if (held.length > 0) {
    const summary = `This pull request holds ${some(held.map((hold) => hold.stackId))}, which cannot be planned until planlock.yml is repaired.`;
    return refusalFor([{ summary, remedy: "Repair the file in a pull request of its own.", file }]);
  }
  const summary = "This repairs the default branch's settings, so nothing is planned.";
  const notes = [{ summary, remedy: "The settings take effect after the merge.", file }];
  return { ok: true, value: { stacks: [], upstreams: [], known: [], freezes: [], notes } };
}

function onDefaultBranch(problem: Problem): Problem {
  return {
    ...problem,
    summary: `On the default branch: ${problem.summary}`,
    remedy: `${problem.remedy} Do that in a pull request that changes only ${code(problem.file ?? "planlock.yml")}.`,
  };
}
