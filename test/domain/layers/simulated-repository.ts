import { ok } from "node:assert/strict";
import { parseCommand } from "../../../src/domain/commands/syntax.ts";
import { NO_COUNTS, noLinks } from "../../support/samples.ts";
import { RULES } from "../model/layouts.ts";
import { Simulation } from "../model/simulation.ts";
import { hash, stateOf, World } from "../model/world.ts";

/**
 * Layered stacks around the real core. A stack's code is `{own, out, after, inputs, mocks, targetsFrom, promised}`:
 * `out` gives each output as a value or as a function of the variables, and `inputs` maps a variable to "stack.output".
 */

const digestOf = (code) =>
  hash(JSON.stringify(code, (_, value) => (typeof value === "function" ? String(value) : value)));
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const valueHash = (value) => hash(JSON.stringify(value));

function outputsOf(code, variables) {
  const entries = Object.entries<any>(code.out ?? {});
  return Object.fromEntries(entries.map(([name, value]) => [name, value.call?.(null, variables) ?? value]));
}

class LayeredWorld extends World {
  /** The default branch's, with `rules` by id. */
  rules = {};
  freezes = [];

  treeOf({ base, head }) {
    const tree = { ...this.commits.get(base), ...(head === null ? {} : this.commits.get(head)) };
    return Object.fromEntries(Object.entries<any>(tree).filter(([, code]) => code !== null));
  }

  /** By id. A directory with `targetsFrom` stands as itself, and as each target once its list is given. */
  expand(tree, lists, held = []) {
    return Object.fromEntries(
      Object.entries<any>(tree).flatMap(([path, code]) => {
        if (code.targetsFrom === undefined) return [[path, code]];
        const listed = lists.find(({ state }) => state === stateOf(code.targetsFrom.split(".")[0]))?.names;
        const kept = held.map(({ stackId }) => stackId).filter((id) => id.startsWith(`${path}@`));
        const ids = listed === undefined ? [] : [...listed.map((name) => `${path}@${name}`), ...kept];
        return [[path, { ...code, isList: true }], ...ids.map((id) => [id, code])];
      }),
    );
  }

  discover({ code, added, held, landed, lists }) {
    const trees = landed === null ? [this.commits.get(code.base), this.treeOf(code)] : this.merges.get(landed);
    const [base, merged] = [this.expand(trees[0], lists, held), this.expand(trees[1], lists)];
    const all = { ...base, ...merged };
    const refsOf = (each) => [...Object.values<any>(each.inputs ?? {}), ...[each.targetsFrom ?? []].flat()];
    const readBy = (each) => [...new Set(refsOf(each).map((ref) => ref.split(".")[0]))];
    const direct = Object.keys(all).filter(
      (id) =>
        digestOf(base[id] ?? null) !== digestOf(merged[id] ?? null) ||
        added.includes(id) ||
        held.some(({ stackId }) => stackId === id),
    );
    const listed = new Set(direct);
    for (const id of listed) for (const other in merged) if (readBy(merged[other]).includes(id)) listed.add(other);
    const above = (tree, id) =>
      [...(tree[id]?.after ?? []), ...readBy(tree[id] ?? {})].flatMap((up) => (listed.has(up) ? up : above(tree, up)));
    const refOf = (ref) => ({
      from: ref.split(".")[0],
      output: ref.split(".")[1],
      states: [stateOf(ref.split(".")[0])],
    });
    const namedIn = (refs, id) => [
      ...new Set(refs.filter((ref) => ref?.startsWith(`${id}.`)).map((ref) => refOf(ref).output)),
    ];
    const stackOf = (id) => ({
      id,
      path: id.split("@")[0],
      kind: all[id].isList ? "targets" : "module",
      state: stateOf(id),
      digest: digestOf([all[id], id in merged]),
      reason: "it changed",
      direct: direct.includes(id),
      removed: !(id in merged),
      code: id in merged ? code : { ...code, head: null },
      settings: {},
      rules: { ...RULES, maxDestroy: 9, ...this.rules[id] },
      links: {
        ...noLinks(),
        after: above(id in merged ? merged : base, id).map(stateOf),
        formerlyAfter: above(base, id).flatMap((up) => (up in merged ? [] : stateOf(up))),
        reads: readBy(all[id]).map((up) => ({ state: stateOf(up), outputs: namedIn(refsOf(all[id]), up) })),
        inputs: all[id].mocks
          ? []
          : Object.entries(all[id].inputs ?? {}).map(([variable, ref]) => ({ variable, ...refOf(ref) })),
        targetsFrom: all[id].targetsFrom ? refOf(all[id].targetsFrom) : null,
        promised: all[id].promised ?? [],
        exported: namedIn(
          Object.values<any>(all).flatMap((each) => Object.values(each.inputs ?? {})),
          id,
        ),
        listed: namedIn(
          Object.values<any>(all).map((each) => each.targetsFrom),
          id,
        ),
      },
    });
    const upstreams = [...new Set([...listed].flatMap((id) => readBy(all[id])))].filter((id) => !listed.has(id));
    return {
      stacks: [...listed].toSorted().map(stackOf),
      upstreams: upstreams.map(stackOf),
      known: Object.keys(merged),
      freezes: this.freezes,
      notes: [],
    };
  }
}

export class SimulatedRepository extends Simulation {
  /** By stack: `{own, variables, outputs}` as last applied. */
  live = {};
  /** The stacks whose apply has started, in order. */
  starts = [];
  probed = [];
  /** By digest: what those policies say of any plan. */
  verdicts = {};
  mostAtOnce = 0;
  failing = new Set();

  /** `tree` is on the default branch, and applied in the order given, but for the stacks in `unapplied`. */
  constructor(tree, unapplied = []) {
    super(new LayeredWorld(), new Map());
    this.world.tips.main = this.world.commit(tree);
    for (const [path, code] of Object.entries<any>(tree)) {
      const ids = code.targetsFrom ? this.valueOf(code.targetsFrom).map((name) => `${path}@${name}`) : [path];
      for (const id of unapplied.includes(path) ? [] : ids) this.live[id] = this.resultOf(code, this.liveInputs(code));
    }
    const nothing = () => {};
    this.promises = {
      saved: nothing,
      wiped: nothing,
      planning: nothing,
      reported: nothing,
      passing: nothing,
      decidedAgain: this.promises.decidedAgain,
      published: (pull, assessment) => Object.assign(pull, { assessment }),
      started: (_, task) => this.started(task),
    };
  }

  valueOf(ref) {
    const [id, output] = ref.split(".");
    return this.live[id]?.outputs[output];
  }

  liveInputs(code) {
    return Object.fromEntries(Object.entries(code.inputs ?? {}).map(([name, ref]) => [name, this.valueOf(ref)]));
  }

  resultOf(code, variables) {
    return { own: code.own ?? 0, variables, outputs: outputsOf(code, variables) };
  }

  started({ planId, stack }) {
    const plan = this.plans.get(planId);
    ok(!plan.preview && plan.mocked.length === 0, "no preview and no mock is applied");
    ok(same(plan.variables, this.liveInputs(plan.code)), `no stale output is applied to ${stack.id}`);
    this.starts.push(stack.id);
    this.mostAtOnce = Math.max(this.mostAtOnce, this.jobs.filter(({ started }) => started).length);
  }

  begin(job) {
    if (job.task.kind === "read") job.seen = this.live[job.task.stack.id]?.outputs ?? {};
    if (job.task.kind === "plan") this.plan(job);
  }

  /** With `mocks` it reads its upstreams itself, as Terragrunt does. */
  plan({ runId, pull, task: { stack, preview, given } }) {
    const tree = this.world.treeOf(stack.code);
    const code = tree[stack.id] ?? tree[stack.path];
    const { values } = this.pullRecords.get(pull);
    const variables = code.mocks
      ? this.liveInputs(code)
      : Object.fromEntries(Object.entries<any>(given).map(([name, key]) => [name, JSON.parse(values[key])]));
    const mocked = Object.keys(variables).filter((name) => variables[name] === undefined);
    for (const name of mocked) variables[name] = "mock";
    const after = stack.removed ? undefined : this.resultOf(code, variables);
    const upstreams = mocked.map((name) => code.inputs[name].split(".")[0]);
    this.plans.set(runId, { code, variables, mocked: upstreams, preview, before: this.live[stack.id], after });
  }

  outcomeOf({ task, runId, seen }, fails) {
    if (task.kind === "discover") return { kind: "discovered", discovery: this.world.discover(task.request) };
    const { id, links } = task.stack;
    const problems = [{ summary: "It broke.", remedy: "" }];
    const sealed = (outputs) =>
      Object.fromEntries(
        links.exported.flatMap((name) =>
          name in outputs ? [[valueHash(outputs[name]), JSON.stringify(outputs[name])]] : [],
        ),
      );
    if (task.kind === "probe") {
      this.probed.push(id);
      const passed = !fails && !this.failing.has(`probe ${id}`);
      return { kind: "probed", results: [{ url: "u", passed, attempts: 1, seen: "status 503" }] };
    }
    if (fails || this.failing.has(`${task.kind} ${id}`))
      return task.kind === "apply"
        ? { kind: "apply-failed", problems, erroredState: false }
        : { kind: "failed", problems };
    if (task.kind === "apply") {
      this.live[id] = this.plans.get(task.planId).after;
      return { kind: "applied", outputs: {} };
    }
    if (task.kind === "read") {
      const facts = Object.entries(seen).map(([name, value]) => {
        const names = links.listed.includes(name) && Array.isArray(value) ? value : null;
        return [name, { hash: valueHash(value), sensitive: name === "password", names }];
      });
      return { kind: "read", outputs: Object.fromEntries(facts), values: sealed(seen) };
    }
    const { before, after, mocked, preview } = this.plans.get(runId);
    const [was, now] = [before?.outputs ?? {}, after?.outputs ?? {}];
    const hasChanges = !same(before, after);
    const outputs = {
      present: Object.keys(now),
      changed: Object.keys({ ...was, ...now }).filter((name) => !same(was[name], now[name])),
      sensitive: Object.keys(now).filter((name) => name === "password"),
      known: Object.fromEntries(links.exported.flatMap((name) => (name in now ? [[name, valueHash(now[name])]] : []))),
    };
    const summary = {
      hasChanges,
      counts: { ...NO_COUNTS, [after ? (before ? "change" : "add") : "destroy"]: Number(hasChanges) },
      unknownActions: [],
      fingerprint: JSON.stringify([before, after]),
      outputs,
      mocked,
      policy: this.verdicts[task.stack.rules.policies?.digest] ?? null,
      binaryVersion: "tofu",
      bundleDigest: hasChanges && !preview && mocked.length === 0 ? hash(runId) : null,
    };
    return { kind: "planned", summary, changes: { listed: [], omitted: 0 }, values: sealed(now) };
  }

  open(diff) {
    this.world.open(diff, false);
    this.settle();
    return this.world.pulls.at(-1);
  }

  approve(pull) {
    this.world.now += 1000;
    const review = { login: "reviewer", verdict: "approved", commit: pull.head, submittedAt: this.world.githubTime };
    pull.reviews.push({ id: ++this.world.serial, ...review });
  }

  comment(pull, body, author = "maintainer") {
    this.world.now += 1000;
    const commentId = ++this.world.serial;
    const command = { v: 1, id: String(commentId), commentId, author, at: this.world.githubTime };
    this.deliver(pull, { ...command, request: parseCommand(body) });
    return command.id;
  }

  save(pull, decision) {
    for (const { id, progress } of decision.record.commands)
      if (progress.kind === "answering") pull.answers = { ...pull.answers, [id]: progress.answer };
    return super.save(pull, decision);
  }

  /** Gives the answer. */
  command(pull, body, author?) {
    const id = this.comment(pull, body, author);
    this.settle();
    return pull.answers?.[id];
  }

  apply(pull, body = "/apply") {
    this.approve(pull);
    return this.command(pull, body);
  }
}

export function statuses({ assessment }) {
  return Object.fromEntries(assessment.stacks.map(({ stack, status }) => [stack.id, status.kind]));
}

export function checks({ assessment }) {
  return [assessment.plan, assessment.apply];
}

export function reasons({ assessment }, id) {
  return assessment.stacks
    .find(({ stack }) => stack.id === id)
    .blockers.filter(({ code }) => code !== "needs-approval");
}
