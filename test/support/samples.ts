import { DEFAULT_LIMITS } from "../../src/config/operator/allowlist.ts";
import { emptyRecord } from "../../src/domain/pulls/pull-request-record.ts";
import { emptyRepoRecord } from "../../src/domain/holds/repository-record.ts";

export const HEAD = "a".repeat(40);
export const BASE = "b".repeat(40);
export const CODE = { rules: BASE, base: BASE, head: HEAD };
export const NO_COUNTS = { add: 0, change: 0, destroy: 0, forget: 0, imports: 0, moves: 0, outputs: 0, invocations: 0 };

export const NO_BRANCH_RULES = {
  approvedByGitHub: false,
  approvals: 0,
  lastPushApproval: false,
  reviewers: [],
  checks: [],
  workflows: [],
  checked: [],
  results: [],
  unreadable: { reviews: [], checks: [], statuses: [] },
};

export function noLinks() {
  return {
    after: [],
    formerlyAfter: [],
    reads: [],
    inputs: [],
    targetsFrom: null,
    promised: [],
    exported: [],
    listed: [],
  };
}

export function sampleStack(id, index, overrides = {}) {
  return {
    id,
    path: id,
    state: index.toString(16).padStart(16, "0"),
    digest: `digest-${index}`,
    reason: `its file \`${id}/main.tf\` changed`,
    kind: "module",
    generatedBy: null,
    target: null,
    direct: true,
    links: noLinks(),
    removed: false,
    code: CODE,
    settings: {
      binary: "tofu",
      workspace: null,
      backend: {},
      vars: {},
      varFiles: [],
      parallelism: null,
      timeoutMs: 1000,
      env: {},
      planEnv: {},
      applyEnv: {},
      secretVars: {},
      requireLockFile: false,
      source: null,
    },
    rules: {
      maxDestroy: 0,
      approvals: 1,
      approvers: [],
      appliers: [],
      applyBranches: null,
      pools: { plan: "default", apply: "default" },
      knownAs: null,
      wave: null,
      probes: [],
      policies: null,
      drift: null,
      planTtlMs: 1000,
    },
    ...overrides,
  };
}

export function samplePlan(stack, counts, overrides = {}) {
  const hasChanges = Object.keys(counts).length > 0;
  return {
    id: stack.state.slice(4),
    binding: { revision: 1, digest: stack.digest, generation: 0, upstream: "", deferred: false, policies: null },
    starts: 0,
    code: CODE,
    path: stack.path,
    preview: false,
    given: {},
    summary: {
      hasChanges,
      counts: { ...NO_COUNTS, ...counts },
      unknownActions: [],
      fingerprint: "f",
      outputs: { present: [], changed: [], sensitive: [], known: {} },
      mocked: [],
      policy: null,
      binaryVersion: "tofu 1.11.5",
      bundleDigest: "d",
    },
    plannedAt: 0,
    publishedAt: 1000,
    approvableSince: 1000,
    allowedBy: null,
    retired: false,
    ...overrides,
  };
}

/** An open pull request whose stacks are found. `entries` gives what is stored for each. */
export function sampleContext(stacks, entries, facts = {}) {
  const request = { code: CODE, limits: DEFAULT_LIMITS, added: [], held: [], landed: null, lists: [] };
  const found = { stacks, upstreams: [], freezes: [], known: stacks.map(({ id }) => id), notes: [] };
  const people = new Map(
    Object.entries({ author: "write", reviewer: "write", maintainer: "maintain" }).map(([login, role]) => [
      login,
      { role, teams: new Map() },
    ]),
  );
  return {
    now: 0,
    repoRecord: emptyRepoRecord(0),
    record: {
      ...emptyRecord(),
      revision: { serial: 1, head: HEAD, baseRef: "main" },
      discovery: { request, revision: 1, result: { kind: "found", found } },
      entries: Object.fromEntries(
        stacks.map((stack, index) => [
          stack.state,
          {
            plan: null,
            halt: null,
            abandoned: null,
            changedOutputs: [],
            appliedPlanId: null,
            watch: null,
            ...entries[index],
          },
        ]),
      ),
    },
    facts: {
      number: 7,
      state: "open",
      author: "author",
      draft: false,
      fork: false,
      head: HEAD,
      baseRef: "main",
      base: BASE,
      defaultBranch: "main",
      defaultTip: BASE,
      merge: null,
      reviews: [],
      limits: DEFAULT_LIMITS,
      bot: null,
      branchRules: NO_BRANCH_RULES,
      reviewRequired: false,
      lastPush: null,
      people,
      ...facts,
    },
  };
}
