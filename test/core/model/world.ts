import { createHash } from "node:crypto";
import { noLinks } from "../../support/samples.ts";

/** GitHub and the infrastructure, as they really are. Nothing here knows Planlock's rules. */

export const STACKS = ["a", "b"];
export const TTL_MS = 3_600_000;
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
/** Stack `b` names who may approve and apply it. */
export const LISTED = { approvers: ["acme/owners"], appliers: ["author", "maintainer"] };

export function hash(text, length = 40) {
  return createHash("sha1").update(text).digest("hex").slice(0, length);
}

export const STATE = Object.fromEntries(STACKS.map((stack) => [stack, hash(stack, 16)]));

/** A stack's code is a bit set of resources. A head adds some bits and clears others. */
export function mergeOnto(tree, diff) {
  return Object.fromEntries(
    STACKS.map((stack) => [stack, (tree[stack] | (diff[stack]?.add ?? 0)) & ~(diff[stack]?.drop ?? 0)]),
  );
}

export class World {
  now = 1_000_000;
  serial = 0;
  commits = new Map();
  /** By merge commit: the base before and after. */
  merges = new Map();
  roles = { author: "maintain", reviewer: "write", colleague: "write", maintainer: "maintain", reader: "read" };
  owners = new Set(["reviewer", "author", "reader"]);
  states = Object.fromEntries(STACKS.map((stack) => [stack, { resources: 1, writes: 0, starts: 0 }]));
  tips = { main: this.commit({ a: 1, b: 1 }), feature: this.commit({ a: 1, b: 1 }) };
  pulls = [];

  commit(content) {
    const sha = hash(`commit ${++this.serial}`);
    this.commits.set(sha, content);
    return sha;
  }

  /** GitHub's clock is far from the servers', and counts whole seconds. */
  get githubTime() {
    return Math.floor(this.now / 1000) * 1000 + 500_000;
  }

  open(diff, fork) {
    const head = this.commit(diff);
    const pull = {
      number: this.pulls.length + 1,
      state: "open",
      draft: false,
      fork,
      head,
      heads: [head],
      baseRef: "main",
    };
    this.pulls.push({
      ...pull,
      basedOn: this.tips.main,
      merge: null,
      reviews: [],
      reviewRequired: false,
      comments: [],
      marks: [],
    });
  }

  push(pull, diff) {
    pull.head = this.commit(diff);
    pull.heads.push(pull.head);
    pull.basedOn = this.tips[pull.baseRef];
  }

  treeOf({ base, head }) {
    return head === null ? this.commits.get(base) : mergeOnto(this.commits.get(base), this.commits.get(head));
  }

  wanted(pull) {
    return this.treeOf({ base: this.tips[pull.baseRef], head: pull.head });
  }

  merge(pull) {
    const trees = [this.commits.get(this.tips[pull.baseRef]), this.wanted(pull)];
    this.tips[pull.baseRef] = this.commit(trees[1]);
    this.merges.set(this.tips[pull.baseRef], trees);
    Object.assign(pull, { state: "merged", merge: { commit: this.tips[pull.baseRef], at: this.githubTime } });
  }

  factsOf({ number, state, draft, fork, head, baseRef, basedOn, merge, reviews, reviewRequired }) {
    const person = ([login, role]) => [login, { role, teams: new Map([["acme/owners", this.owners.has(login)]]) }];
    return {
      number,
      state,
      draft,
      fork,
      head,
      baseRef,
      merge,
      reviewRequired,
      author: "author",
      defaultBranch: "main",
      base: state === "open" ? this.tips[baseRef] : basedOn,
      limits: { maxDestroyCeiling: null, minApprovals: 0, prMaySet: [] },
      defaultTip: this.tips.main,
      reviews: reviews.map((review) => ({ ...review })),
      people: new Map(Object.entries(this.roles).map(person)),
    };
  }

  /** A head's `script` stands for a file that no stack is known to read. The digests are left to the core. */
  untouched({ code, since }) {
    if (since === undefined || since === code.head) return [];
    return this.commits.get(since).script === this.commits.get(code.head).script ? Object.values(STATE) : [];
  }

  discover({ code, added, held, landed }) {
    const [base, merged] = landed === null ? [this.commits.get(code.base), this.treeOf(code)] : this.merges.get(landed);
    const affected = STACKS.filter(
      (id) => base[id] !== merged[id] || added.includes(id) || held.some(({ state }) => state === STATE[id]),
    );
    const stackOf = (id) => {
      const rules = id === "b" ? { ...RULES, ...LISTED } : RULES;
      return {
        id,
        path: id,
        state: STATE[id],
        digest: String(merged[id]),
        reason: "it changed",
        kind: "module",
        direct: true,
        links: noLinks(),
        removed: false,
        code,
        settings: {},
        rules,
      };
    };
    return { stacks: affected.map(stackOf), upstreams: [], freezes: [], known: STACKS, notes: [] };
  }
}
