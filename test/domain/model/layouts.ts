/** The repositories that histories run in. `reads` takes an upstream's output `id`, and `after` only gives an order. */

export const TTL_MS = 3_600_000;
export const BAKE_MS = 600_000;
export const RULES = {
  maxDestroy: 0,
  approvals: 1,
  approvers: [],
  appliers: [],
  applyBranches: null,
  knownAs: null,
  wave: null,
  probes: [],
  policies: null,
  drift: null,
  planTtlMs: TTL_MS,
  pools: { plan: "default", apply: "default" },
};
const LISTED = { approvers: ["acme/owners"], appliers: ["author", "maintainer"] };
const probes = [{ url: "https://example.test/health" }];

const wave = (index, bakeMs, manual = false) => ({ index, name: `wave-${index}`, bakeMs, manual });
const stack = ({ reads = [], after = [], likeTerragrunt = false, ...rules }: any = {}) => ({
  reads,
  after,
  /** It reads its upstreams' states itself, and has a mock for an output that is missing. */
  likeTerragrunt,
  rules: { ...RULES, ...rules },
});

/** Upstream first. */
export const LAYOUTS = {
  flat: { a: stack(), b: stack(LISTED) },
  layers: {
    a: stack(),
    b: stack({ reads: ["a"], ...LISTED }),
    c: stack({ reads: ["a", "b"], likeTerragrunt: true }),
    d: stack({ after: ["b"], approvals: 2 }),
  },
  waves: {
    a: stack({ probes }),
    "b@eu": stack({ reads: ["a"], probes, wave: wave(0, BAKE_MS) }),
    "b@us": stack({ reads: ["a"], wave: wave(1, BAKE_MS), approvals: 2 }),
    "b@za": stack({ probes, wave: wave(2, 0, true), ...LISTED }),
  },
};

/** Everything that a stack stands on, however far up. */
export function upstreamsOf(layout, id) {
  const direct = [...layout[id].reads, ...layout[id].after];
  return [...new Set(direct.flatMap((up) => [up, ...upstreamsOf(layout, up)]))];
}

export function earlierWaves(layout, id) {
  return Object.keys(layout).filter((other) => layout[other].rules.wave?.index < layout[id].rules.wave?.index);
}
