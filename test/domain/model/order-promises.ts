import { ok } from "node:assert/strict";
import { earlierWaves, upstreamsOf } from "./layouts.ts";

/** Nobody promises to notice a change by hand after the outputs were last read. */
const withoutHands = (inputs) => inputs.replaceAll("!", "");

/** What docs/guides/layers.md and docs/guides/rollouts.md promise, stated from what really happened. */
export class OrderPromises {
  /** By stack, since its last apply began: when that ended, and each probe that a pull request has heard of. */
  watches = {};
  /** By stack: the pull request whose apply changed its output last. */
  changedBy = {};
  promotions = [];
  /** By pull request and stack: when nothing was last left to do there. */
  throughAt = new Map();

  constructor(promises) {
    Object.assign(this, { promises, world: promises.world, count: promises.count });
    for (const stack of this.world.stacks) this.watches[stack] = { appliedAt: -Infinity, probes: [] };
  }

  /** Only a hold outlives the database. */
  wiped() {
    for (const [stack, pull] of Object.entries(this.changedBy))
      if (this.promises.ahead[stack]?.pull !== pull) delete this.changedBy[stack];
  }

  reported({ pull, task }, outcome) {
    const { now, serial } = this.world;
    const watch = this.watches[task.stack?.id];
    if (task.kind === "apply") watch.appliedAt = now;
    if (task.kind !== "probe") return;
    const passed = outcome.kind === "probed" && outcome.results[0].passed;
    watch.probes.push({ pull, at: now, serial, passed });
    if (!passed) this.count("probe failed");
  }

  promoted(pull, stack, comment) {
    this.promotions.push({ pull, stack, commentId: comment.commentId, serial: this.world.serial });
  }

  deferred(stack, plan) {
    ok(this.world.layout[stack].reads.length > 0, "only a stack that reads outputs is deferred");
    ok(plan?.preview ?? true, "a deferred stack shows only a preview");
    if (plan !== undefined) this.count("preview of a deferred stack");
  }

  /** The probes that have passed since the last apply, with no failure after them. */
  passes(pull, stack) {
    const own = this.watches[stack].probes.filter((probe) => probe.pull === pull);
    return own.slice(own.findLastIndex(({ passed }) => !passed) + 1);
  }

  /** With probes, a bake runs from one that passed to another. */
  isWell(pull, stack) {
    const { probes, wave } = this.world.layout[stack].rules;
    const bakeMs = wave?.bakeMs ?? 0;
    if (probes.length === 0) return this.world.now >= this.watches[stack].appliedAt + bakeMs;
    const passes = this.passes(pull, stack);
    return passes.length > 0 && passes.at(-1).at >= passes[0].at + bakeMs;
  }

  hasCode(seen, stack) {
    return this.world.states[stack].resources === this.world.treeOf(seen)[stack] || this.promises.overtaken(stack);
  }

  hasInputs(stack) {
    const { resources, inputs } = this.world.states[stack];
    const haunted = [stack, ...this.world.layout[stack].reads].some((id) => this.promises.overtaken(id));
    return resources === 0 || haunted || withoutHands(inputs) === withoutHands(this.world.inputsOf(stack));
  }

  readsChangeOf(pull, stack) {
    return this.world.layout[stack].reads.some((up) => this.changedBy[up] === pull);
  }

  isAffected(pull, seen, stack) {
    return this.promises.concerns(pull, seen, stack) || this.readsChangeOf(pull, stack);
  }

  isThrough(pull, seen, stack) {
    return !this.promises.ahead[stack]?.running && this.hasCode(seen, stack) && this.hasInputs(stack);
  }

  passing(pull, seen) {
    const { layout, stacks, serial } = this.world;
    for (const stack of stacks.filter((id) => stacks.some((other) => layout[other].reads.includes(id)))) {
      if (!this.isAffected(pull, seen, stack) || this.isThrough(pull, seen, stack))
        this.throughAt.set(`${pull.number} ${stack}`, serial);
    }
  }

  started(pull, plan, command, seen) {
    const { world, promises } = this;
    const { stack } = plan;
    const { reads, rules } = world.layout[stack];
    const affected = (stacks) => stacks.filter((id) => this.isAffected(pull, seen, id));
    const isLive = plan.wanted === 0 || plan.inputs === world.inputsOf(stack);
    ok(isLive || reads.some((up) => promises.overtaken(up)), "no stale output and no mock is applied");
    if (this.readsChangeOf(pull, stack)) this.count("reader applied after its upstream");
    if (plan.inputs.includes("!")) this.count("reader applied after a change by hand");
    if (rules.approvals > 1) this.count("applied on two approvals");

    for (const up of affected(upstreamsOf(world.layout, stack))) {
      // What a later push to the base adds upstream stops no accepted apply, unless it changes an output that is read.
      const wasThrough = this.throughAt.get(`${pull.number} ${up}`) >= command.commentId;
      ok(wasThrough || this.isThrough(pull, seen, up), "an upstream is applied before what stands on it");
      if (!this.isThrough(pull, seen, up) || promises.ahead[up]?.pull !== pull) continue;
      this.count("applied in order");
      if (world.layout[up].rules.probes.length > 0) ok(this.isWell(pull, up), "an upstream has passed its probes");
    }
    const earlier = affected(earlierWaves(world.layout, stack));
    for (const ahead of earlier) {
      ok(this.isThrough(pull, seen, ahead), "no wave starts before the one ahead is applied");
      ok(this.isWell(pull, ahead), "no wave starts before the one ahead has baked and passed its probes");
      this.count("later wave applied");
    }
    if (rules.wave?.manual) this.wasPromoted(pull, stack, command, earlier);

    this.watches[stack] = { appliedAt: world.now, probes: [] };
    if (plan.outputs[0].id !== plan.outputs[1].id) this.changedBy[stack] = pull;
  }

  wasPromoted(pull, stack, command, earlier) {
    const promotion = this.promotions.find(
      (each) => each.pull === pull && each.stack === stack && each.commentId > command.commentId,
    );
    ok(promotion, "a manual wave waits for a `/promote` that was written after the `/apply`");
    for (const ahead of earlier.filter((id) => this.world.layout[id].rules.probes.length > 0))
      ok(this.passes(pull, ahead).at(-1).serial > promotion.serial, "the waves ahead are probed after a `/promote`");
    this.count("manual wave applied");
  }

  green(pull, seen) {
    for (const stack of this.world.stacks.filter((id) => this.isAffected(pull, seen, id))) {
      ok(this.hasInputs(stack), "promise 6: planlock/apply is green only if every reader has caught up");
      if (!this.promises.concerns(pull, seen, stack) || this.promises.ahead[stack]?.pull !== pull) continue;
      ok(this.isWell(pull, stack), "promise 6: planlock/apply is green only after probes and bakes");
      if (this.readsChangeOf(pull, stack) && this.world.commits.get(seen.head)[stack] === undefined)
        this.count("green with a reader brought in");
      if (this.world.layout[stack].rules.wave?.manual) this.count("green after the last wave");
    }
  }
}
