import { z } from "zod";
import { Freeze } from "../rollouts/rollout.ts";
import { Problem } from "../text/problem.ts";
import { Footprint } from "./footprint.ts";
import { Code, Sha, StateId } from "./stack.ts";
import { StackOrList } from "./target-list.ts";

/** The operator's bounds on one repository's planlock.yml. */
export const Limits = z.object({
  maxDestroyCeiling: z.int().nullable(),
  minApprovals: z.int(),
  /** The keys that a pull request's own copy sets for a stack that the default branch already has. */
  prMaySet: z.array(z.string()),
  /** Every plan is a preview, and nothing is applied or held. */
  planOnly: z.literal(true).optional(),
});
export type Limits = z.infer<typeof Limits>;

export const DiscoveryRequest = z.object({
  code: Code,
  limits: Limits,
  /** Stack ids that `/plan STACK` added. One that no longer exists is passed over. */
  added: z.array(z.string()),
  /** States that the pull request holds, which stay affected after they leave its diff. */
  held: z.array(z.object({ state: StateId, stackId: z.string(), appliedFrom: Code.nullable() })),
  /** The commit that merging produced, once there is one. What it changed on the base branch is then the change. */
  landed: Sha.nullable(),
  /** The outputs that `targets_from` names, as far as they have been read. */
  lists: z.array(z.object({ state: StateId, output: z.string(), names: z.array(z.string()) })),
  /** Asks for every stack of `code.base`, in place of those that a change affects. */
  all: z.literal(true).optional(),
  /** Asks only for the footprint of a branch's move from `code.base` to `code.head`, and says which branch it is. */
  moved: z.enum(["default-branch", "other-branch"]).optional(),
  /** An earlier head, whose plans may be reused. Asks which stacks the pushes since have left untouched. */
  since: Sha.optional(),
  /** The asker compares states by lineage. Only then is a stack that may just be respelled listed as removed too. */
  comparesStates: z.literal(true).optional(),
  /** Given to the worker while the first release's apply is the last of some stack. Asks for former addresses. */
  earlierApplies: z.literal(true).optional(),
});
export type DiscoveryRequest = z.infer<typeof DiscoveryRequest>;

/** A request with nothing that only a pull request has. */
export function plainRequest(code: Code, limits: Limits): DiscoveryRequest {
  return { code, limits, added: [], held: [], landed: null, lists: [] };
}

/** A stack as Atlantis's commands name it. */
export const Project = z.object({
  id: z.string(),
  path: z.string(),
  workspace: z.string(),
  name: z.string().nullable(),
});
export type Project = z.infer<typeof Project>;

export const Discovery = z.object({
  /** The affected stacks, and all that read their outputs, however far downstream. No two share an id or a state. */
  stacks: z.array(StackOrList),
  /** The other stacks whose outputs those read, or whose states they may share. They are read and never planned. */
  upstreams: z.array(StackOrList),
  /** Those of both whose states are inspected, to find out whether two addresses lead to one. */
  compared: z.array(StateId).optional(),
  /** The stacks that planlock.yml will point at another state once it is merged, with where they are until then. */
  rerouted: z.array(z.object({ stackId: z.string(), state: StateId, address: z.string() })).optional(),
  /** The id of every stack in the merged tree, affected or not. */
  known: z.array(z.string()),
  /** Those of them that have a `project` or a workspace. */
  projects: z.array(Project).optional(),
  /** Those of the default branch's planlock.yml. */
  freezes: z.array(Freeze),
  /** Things to know that block nothing, such as settings that take effect only after the merge. */
  notes: z.array(Problem),
  /** Only where all stacks were asked for: why each of these cannot be planned. */
  faults: z.record(StateId, Problem).optional(),
  /** Without one, every move of the base branch is taken to affect the change. */
  footprint: Footprint.optional(),
});
export type Discovery = z.infer<typeof Discovery>;
