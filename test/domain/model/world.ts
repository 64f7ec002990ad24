import { createHash } from "node:crypto";
import { noLinks, NO_BRANCH_RULES } from "../../support/samples.ts";
import { LAYOUTS, upstreamsOf } from "./layouts.ts";

/** GitHub and the infrastructure, as they really are. Nothing here knows Planlock's rules. */

export const CI_APP = 15;

const digests = new Map();

export function hash(text, length = 40) {
  return createHash("sha1").update(text).digest("hex").slice(0, length);
}

export function stateOf(id) {
  if (!digests.has(id)) digests.set(id, hash(id, 16));
  return digests.get(id);
}

/** A state with no resources has no outputs. Each "!" stands for a change that someone made by hand. */
export function outputsOf({ resources, inputs, byHand }) {
  if (resources === 0) return {};
  return { id: `${resources & 2}(${inputs})${"!".repeat(byHand)}`, spare: String(resources & 4) };
}

export class World {
  now = 1_000_000;
  serial = 0;
  commits = new Map();
  parents = new Map();
  /** By merge commit: the base before and after. */
  merges = new Map();
  roles = {
    author: "maintain",
    reviewer: "write",
    colleague: "write",
    maintainer: "maintain",
    reader: "read",
    "review-bot": "write",
  };
  owners = new Set(["reviewer", "author", "reader"]);
  /** What the base branch's rulesets require. With `hidden`, the App may not read them. */
  branch = { approvals: 0, lastPushApproval: false, codeOwners: false, requiresCi: false, hidden: false };
  checks = new Map();
  states = {};
  pulls = [];

  /** A stack's code is a bit set of resources. Each begins with `resources`, applied. */
  constructor({ layout = LAYOUTS.flat, guarded = false, restores = false }: any = {}, resources = 1) {
    // A `guarded` repository has branch rules and bots.
    Object.assign(this, { layout, guarded, restores });
    this.stacks = Object.keys(layout);
    for (const id of this.stacks) {
      const inputs = resources === 0 ? "" : this.inputsOf(id);
      this.states[id] = { resources, inputs, byHand: 0, sick: false, writes: 0, starts: 0 };
    }
    const tree = Object.fromEntries(this.stacks.map((id) => [id, resources]));
    this.tips = { main: this.commit(tree), feature: this.commit(tree) };
  }

  /** What a stack would read upstream now. */
  inputsOf(id) {
    return this.layout[id].reads.map((up) => outputsOf(this.states[up]).id ?? "mock").join();
  }

  commit(content) {
    const sha = hash(`commit ${++this.serial}`);
    this.commits.set(sha, content);
    return sha;
  }

  /** GitHub's clock is far from the servers', and counts whole seconds. */
  get githubTime() {
    return Math.floor(this.now / 1000) * 1000 + 500_000;
  }

  open(diff, fork, bot = null) {
    const [number, head] = [this.pulls.length + 1, this.commit(diff)];
    const pull = {
      number,
      fork,
      bot,
      lastPush: { by: "author", at: this.githubTime },
      heads: [head],
      reviews: [],
      reviewRequired: false,
      comments: [],
      marker: undefined,
      /** The ids of the commands that have an answer. */
      answered: new Set(),
    };
    this.pulls.push(pull);
    this.edit(pull, { state: "open", draft: false, head, baseRef: "main", basedOn: this.tips.main, merge: null });
  }

  edit(pull, fields) {
    Object.assign(pull, fields, { updatedAt: this.githubTime });
  }

  /** Reviews are replaced and never changed, so that an older list stays as it was. */
  editReviews(pull, reviews) {
    this.edit(pull, { reviews });
  }

  moveTip(ref, sha) {
    this.tips[ref] = sha;
  }

  extend(ref, tree) {
    const sha = this.commit(tree);
    this.parents.set(sha, this.tips[ref]);
    this.moveTip(ref, sha);
  }

  descends(tip, ancestor) {
    return tip === ancestor || (this.parents.has(tip) && this.descends(this.parents.get(tip), ancestor));
  }

  push(pull, diff, head = this.commit(diff), by = "author") {
    pull.heads.push(head);
    this.edit(pull, { head, basedOn: this.tips[pull.baseRef], lastPush: { by, at: this.githubTime } });
  }

  /** A head adds some bits and clears others. */
  treeOf({ base, head }) {
    const [tree, diff] = [this.commits.get(base), this.commits.get(head) ?? {}];
    return Object.fromEntries(
      this.stacks.map((id) => [id, (tree[id] | (diff[id]?.add ?? 0)) & ~(diff[id]?.drop ?? 0)]),
    );
  }

  merge(pull) {
    const base = this.tips[pull.baseRef];
    const trees = [this.commits.get(base), this.treeOf({ base, head: pull.head })];
    this.extend(pull.baseRef, trees[1]);
    this.merges.set(this.tips[pull.baseRef], trees);
    this.edit(pull, { state: "merged", merge: { commit: this.tips[pull.baseRef], at: this.githubTime } });
  }

  /** `result` is the newest of the check `ci`. */
  report(sha, result) {
    this.checks.set(sha, result);
  }

  rulesOf(reviews, result) {
    const { approvals, lastPushApproval, codeOwners, requiresCi, hidden } = this.branch;
    const members = reviews.flatMap(({ login }) => (this.owners.has(login) ? login : []));
    const refusal = hidden ? [{ summary: "GitHub refused.", remedy: "" }] : [];
    return {
      ...NO_BRANCH_RULES,
      unreadable: { reviews: refusal, checks: refusal, statuses: [] },
      ...(!hidden && {
        approvals,
        lastPushApproval,
        reviewers: codeOwners ? [{ source: "code-owners", names: ["acme/owners"], file: "f", needed: 1, members }] : [],
        checks: requiresCi ? [{ name: "ci", appId: CI_APP }] : [],
        checked: requiresCi ? ["ci"] : [],
        results: requiresCi && result ? [result] : [],
      }),
    };
  }

  factsOf(pull, tips = this.tips, checks = this.checks) {
    const { number, state, draft, fork, head, baseRef, merge, reviews, reviewRequired, updatedAt, bot, lastPush } =
      pull;
    const person = ([login, role]) => [login, { role, teams: new Map([["acme/owners", this.owners.has(login)]]) }];
    return {
      number,
      state,
      draft,
      fork,
      head,
      headRef: `pull-${number}`,
      updatedAt,
      baseRef,
      merge,
      reviewRequired,
      bot,
      branchRules: this.rulesOf(reviews, checks.get(head)),
      lastPush,
      author: bot === null ? "author" : "robot",
      defaultBranch: "main",
      base: state === "open" ? tips[baseRef] : pull.basedOn,
      limits: { maxDestroyCeiling: null, minApprovals: 0, prMaySet: [] },
      defaultTip: tips.main,
      reviews: [...reviews],
      people: new Map(Object.entries(this.roles).map(person)),
    };
  }

  /** A head's `script` stands for a file that no stack is known to read. The digests are left to the core. */
  untouched({ code, since }) {
    if (since === undefined || since === code.head) return [];
    return this.commits.get(since).script === this.commits.get(code.head).script ? this.stacks.map(stateOf) : [];
  }

  linksOf(id, listed) {
    const { reads, likeTerragrunt } = this.layout[id];
    const inputOf = (from) => ({ variable: from, from, output: "id", states: [stateOf(from)] });
    return {
      ...noLinks(),
      after: upstreamsOf(this.layout, id).flatMap((up) => (listed.includes(up) ? stateOf(up) : [])),
      reads: reads.map((up) => ({ state: stateOf(up), outputs: ["id"] })),
      inputs: likeTerragrunt ? [] : reads.map(inputOf),
      exported: ["id"],
    };
  }

  /** Lists what the change touches, and everything that reads from that. */
  discover({ code, added, held, landed }) {
    const [base, merged] = landed === null ? [this.commits.get(code.base), this.treeOf(code)] : this.merges.get(landed);
    const isDirect = (id) =>
      base[id] !== merged[id] || added.includes(id) || held.some(({ state }) => state === stateOf(id));
    const isListed = (id) => isDirect(id) || this.layout[id].reads.some(isListed);
    const listed = this.stacks.filter(isListed);
    const stackOf = (id) => ({
      id,
      path: id.split("@")[0],
      state: stateOf(id),
      digest: String(merged[id]),
      reason: "it changed",
      kind: "module",
      direct: isDirect(id),
      links: this.linksOf(id, listed),
      removed: false,
      code,
      settings: {},
      rules: this.layout[id].rules,
    });
    const isRead = (up) => !listed.includes(up) && listed.some((id) => this.layout[id].reads.includes(up));
    const upstreams = this.stacks.filter(isRead).map(stackOf);
    return { stacks: listed.map(stackOf), upstreams, freezes: [], known: this.stacks, notes: [] };
  }
}
