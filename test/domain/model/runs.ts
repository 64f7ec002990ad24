import { NO_COUNTS } from "../../support/samples.ts";
import { hash, outputsOf } from "./world.ts";

/** What a worker's runs see of the infrastructure, and do to it. */

function bits(set) {
  return set.toString(2).replaceAll("0", "").length;
}

/** A value stands for its own hash. */
const sealed = ({ id }) => (id === undefined ? {} : { [id]: id });

/** `values` are those that Planlock has stored, for the inputs that it passes on. */
export function makePlan(world, { runId, pull, baseRef, task: { stack, preview, given } }, values) {
  const state = world.states[stack.id];
  const { resources, writes, starts } = state;
  const { reads, likeTerragrunt } = world.layout[stack.id];
  const wanted = world.treeOf(stack.code)[stack.id];
  const read = likeTerragrunt ? world.inputsOf(stack.id) : reads.map((up) => values[given[up]]).join();
  const inputs = wanted === 0 ? "" : read;
  const mocked = likeTerragrunt ? reads.filter((up) => world.states[up].resources === 0) : [];
  return {
    id: runId,
    pull,
    stack: stack.id,
    head: stack.code.head,
    baseRef,
    wanted,
    inputs,
    writes,
    starts,
    add: bits(wanted & ~resources),
    change: Number(inputs !== state.inputs),
    destroy: bits(resources & ~wanted),
    // The highest bit stands for a resource that this version cannot count.
    unknown: (wanted & ~resources & 8) !== 0,
    mocked,
    preview: preview || mocked.length > 0,
    fingerprint: `${resources} ${state.inputs}>${wanted} ${inputs}`,
    outputs: [outputsOf(state), outputsOf({ ...state, resources: wanted, inputs })],
  };
}

function planned({ id, add, change, destroy, unknown, mocked, preview, fingerprint, outputs: [before, after] }) {
  const hasChanges = add + change + destroy > 0;
  const summary = {
    hasChanges,
    counts: { ...NO_COUNTS, add, change, destroy },
    unknownActions: unknown ? ["odd"] : [],
    fingerprint,
    outputs: {
      present: Object.keys(after),
      changed: ["id", "spare"].filter((name) => before[name] !== after[name]),
      sensitive: [],
      known: after.id === undefined ? {} : { id: after.id },
    },
    mocked,
    policy: null,
    binaryVersion: "tofu",
    bundleDigest: hasChanges && !preview ? hash(id) : null,
  };
  return { kind: "planned", summary, changes: { listed: [], omitted: 0 }, values: sealed(after) };
}

export function outcomeOf(world, plans, { task, runId, seen }, fails) {
  const problems = [{ summary: "It broke.", remedy: "" }];
  const state = world.states[task.stack?.id];
  if (task.kind === "apply") {
    const { wanted, inputs } = plans.get(task.planId);
    Object.assign(state, fails ? { resources: state.resources | (wanted & 2) } : { resources: wanted, inputs });
    state.writes += 1;
    return fails ? { kind: "apply-failed", problems, erroredState: false } : { kind: "applied", outputs: {} };
  }
  if (fails) return { kind: "failed", problems };
  switch (task.kind) {
    case "discover":
      return { kind: "discovered", discovery: world.discover(task.request), untouched: world.untouched(task.request) };
    case "probe":
      return { kind: "probed", results: [{ url: "u", passed: !state.sick, attempts: 1, seen: "a status" }] };
    case "read": {
      const facts = Object.entries(seen).map(([name, value]) => [name, { hash: value, sensitive: false, names: null }]);
      return { kind: "read", outputs: Object.fromEntries(facts), values: sealed(seen) };
    }
    default:
      plans.get(runId).finishedAt = world.now;
      return planned(plans.get(runId));
  }
}
