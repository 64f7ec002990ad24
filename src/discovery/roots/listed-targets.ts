import { settingsOf, wiringOf } from "../../config/repository/resolve.ts";
import { isGlob, splitTarget } from "../../config/repository/stack-ids.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import type { DiscoveryRequest } from "../../domain/stacks/discovery.ts";
import { withoutRemovedSuffix } from "../../domain/stacks/stack.ts";
import { LISTED } from "../hcl/values.ts";
import { fingerprint } from "../inputs/fingerprint.ts";
import type { Codebase } from "../modules/codebase.ts";
import { buildRoot } from "./build-root.ts";
import { type ListRoot, namesFor, type RepositoryName, type StackDirectory, type StackRoot } from "./root.ts";

/** What is known of the targets that `targets_from` gives. */
export interface Listing {
  lists: DiscoveryRequest["lists"];
  /** The held targets, which a scan includes even if they have left their list. */
  held: readonly { state: string; stackId: string }[];
}

/** Reads the id of a target, or of a removed one. */
export function targetIn(stackId: string): { path: string; target: string } | null {
  return splitTarget(withoutRemovedSuffix(stackId));
}

/**
 * The root that stands for a directory's `targets_from`. The list is read only when this root is affected, so the root
 * gets the inputs and edges of any target that there could be: a sample with any name, and a sample for each
 * `dir@target` entry.
 */
export async function buildList(
  codebase: Codebase,
  directory: StackDirectory,
  patterns: readonly string[],
  keysFor: (target: string | null) => StackKeys,
  repository: RepositoryName,
): Promise<ListRoot> {
  const { path } = directory;
  const samples: StackRoot[] = [];
  for (const pattern of new Set([LISTED, ...patterns])) {
    const target = { name: isGlob(pattern) ? LISTED : pattern, labels: {} };
    samples.push(await buildRoot(codebase, directory, namesFor(path, target, repository), keysFor(pattern)));
  }
  const [keys, names] = [keysFor(null), namesFor(path, null, repository)];
  const { targetsFrom } = wiringOf(keys, names);
  return {
    id: path,
    path,
    unit: directory.unit,
    target: null,
    kind: "targets",
    keys,
    names,
    settings: settingsOf(keys, names),
    wiring: { dependsOn: [], inputs: [], outputs: [], targetsFrom, workspaces: null },
    watch: [],
    // Another `targets_from` gives another id. The former list then counts as removed, and is read to show which
    // targets go.
    state: {
      id: fingerprint("targets", [path, targetsFrom]).slice(0, 16),
      durable: true,
      certain: true,
      backend: null,
      places: samples.flatMap(({ state }) => state.places),
    },
    content: { kind: "targets", samples },
    located: samples.some(({ located }) => located),
    problems: samples[0]?.problems ?? [],
    tooling: { files: [], problems: [], notes: [] },
  };
}
