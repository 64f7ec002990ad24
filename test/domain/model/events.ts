import { ok } from "node:assert/strict";
import { parseCommand } from "../../../src/domain/commands/syntax.ts";
import { MAX_LAG_MS } from "./lagging-github.ts";
import { BAKE_MS, TTL_MS } from "./layouts.ts";
import { LEASE_MS } from "./simulation.ts";
import { CI_APP } from "./world.ts";

/** What can happen. `pick` draws from a list, by the history's own numbers. */

const PEOPLE = ["author", "reviewer", "colleague", "maintainer", "reader"];

const HARMLESS = [{ add: 2 }, { add: 4 }, { add: 2 }, { add: 4 }, { add: 6 }];
const CHANGES = [...HARMLESS, { drop: 1 }, { add: 2, drop: 1 }, undefined, undefined, { add: 8 }];

/** With more stacks or more rules, a change is less often blocked. The targets of a directory mostly change together. */
function diff({ stacks, guarded }, pick) {
  const change = () => pick(stacks.length > 2 || guarded ? pick([HARMLESS, HARMLESS, CHANGES]) : CHANGES);
  const shared = change();
  const changeOf = (id) => {
    if (id.includes("@")) return pick([...Array(8).fill(shared), change(), undefined]);
    return id === "a" && !stacks[1].includes("@") ? change() : pick([undefined, change()]);
  };
  return { ...Object.fromEntries(stacks.map((id) => [id, changeOf(id)])), script: pick([0, 0, 0, 1]) };
}

const hasWaves = ({ layout }) => Object.values<any>(layout).some(({ rules }) => rules.wave !== null);
const hasLayers = ({ layout }) => Object.values<any>(layout).some(({ reads }) => reads.length > 0);

function tick({ world }, pick) {
  world.now += pick([1000, 1000, 1000, 1000, 1000, 1000, 1000, 0]);
}

function review(sim, pull, pick, login, verdict, commit = pull.head) {
  tick(sim, pick);
  const { world } = sim;
  world.editReviews(pull, [
    ...pull.reviews,
    {
      id: ++world.serial,
      login,
      verdict,
      commit,
      submittedAt: world.githubTime,
      ...(login === "review-bot" && { byBot: true }),
    },
  ]);
}

function dismiss({ world }, pull, pick) {
  const chosen = pick(pull.reviews.slice(-2));
  world.editReviews(
    pull,
    pull.reviews.map((each) => (each === chosen ? { ...each, verdict: "dismissed" } : each)),
  );
}

function comment(sim, pull, pick, author, body, lost = pick([true, ...Array(9).fill(false)])) {
  tick(sim, pick);
  const commentId = ++sim.world.serial;
  const command = {
    v: 1,
    id: String(commentId),
    commentId,
    author,
    at: sim.world.githubTime,
    request: parseCommand(body),
  };
  pull.comments.push(command);
  pull.headsAt = { ...pull.headsAt, [command.id]: [...pull.heads] };
  sim.world.edit(pull, {});
  if (!lost) sim.deliver(pull, command);
}

function allowDestroy(sim, pull, pick, author) {
  const plans = [...sim.plans.values()].filter((plan) => plan.pull === pull && plan.destroy > 0);
  const plan = pick([plans.at(-1), plans.at(-1), pick(plans)]);
  if (plan !== undefined) comment(sim, pull, pick, author, `/allow-destroy ${plan.stack} ${plan.id}`);
}

function mostly(pick) {
  return (usual, ...others) => pick([...Array(others.length * 6).fill(usual), ...others]);
}

/** Takes the steps in turn, with something else happening in some of the gaps, where it does the most harm. */
function meddleWith(sim, pull, pick, steps) {
  const rarely = mostly(pick);
  for (const step of steps) {
    if (rarely(true, false) || pick([true, false])) step();
    const meddling = rarely(undefined, ...namesIn(sim.world).filter((name) => !LONG.includes(name)));
    if (meddling === undefined) continue;
    EVENTS[meddling][1](sim, pick([pull, pull, pick(sim.world.pulls)]), pick);
    if (pick([true, false, false])) sim.settle();
  }
}

const BOTS = [
  { autoplan: false, unattributed: false, askers: [] },
  { autoplan: true, unattributed: false, askers: [] },
  { autoplan: false, unattributed: false, askers: ["reviewer"] },
  { autoplan: true, unattributed: false, askers: ["colleague"] },
  { autoplan: true, unattributed: true, askers: [] },
];

function open({ world }, pick, fork = false) {
  world.open(diff(world, pick), fork, world.guarded ? pick([null, pick(BOTS)]) : null);
}

function changeRules({ world }, _, pick) {
  const sometimes = () => pick([true, false, false]);
  const hidden = pick([true, ...Array(11).fill(false)]);
  const [lastPushApproval, codeOwners] = [sometimes(), sometimes()];
  world.branch = { approvals: pick([0, 1, 2]), lastPushApproval, codeOwners, requiresCi: !sometimes(), hidden };
}

/** A new run, or another result for the last one. An App that is not the required one may use the same name. */
function runCheck({ world }, pull, pick, state = pick(["passed", "failed", "failed", "pending"])) {
  const last = world.checks.get(pull.head);
  const isNew = last === undefined || state === "pending" || pick([true, false]);
  const appId = world.lags ? CI_APP : mostly(pick)(CI_APP, CI_APP + 1);
  world.report(pull.head, { ...(isNew ? { kind: "run", id: ++world.serial, name: "ci", appId } : last), state });
}

/** What a guarded repository wants before the approvals. */
function prepare(sim, pull, pick) {
  if (sim.world.guarded) runCheck(sim, pull, pick, mostly(pick)("passed", "failed", "pending"));
  if (pull.bot?.autoplan === false) comment(sim, pull, pick, mostly(pick)("maintainer", "reader"), "/plan");
  sim.settle();
}

/** A reader is approved, its upstream is changed by hand, and the new plan is applied on the old approval. */
function leanOnOldInputs(sim, pull, pick) {
  sim.settle();
  for (const login of reviewersIn(sim.world)) review(sim, pull, pick, login, "approved");
  changeByHand(sim, pull, pick);
  for (const body of ["/plan", "/apply"]) {
    comment(sim, pull, pick, "maintainer", body, false);
    sim.settle();
  }
}

/** Without their holds, only the record of changed outputs keeps the readers in. */
function unlockReaders(sim, pull, pick) {
  nextRound(sim, pull, pick);
  sim.settle();
  for (const stack of sim.world.stacks.slice(1)) comment(sim, pull, pick, "maintainer", `/unlock ${stack}`, false);
  sim.settle();
}

/** It draws even with no job to draw, so that what GitHub does next is the same with lag and without. */
function work(sim, _, pick) {
  const job = pick(sim.jobs);
  if (job !== undefined) sim.work(job);
}

function rewindBase({ world }, _, pick) {
  const parent = world.parents.get(world.tips.main);
  if (parent !== undefined) world.moveTip("main", pick([parent, world.parents.get(parent) ?? parent]));
}

/** The base goes back behind commits that reads may still show. */
function undoPushes(sim, pull, pick) {
  for (const name of ["pushToBase", "pushToBase", "rewindBase"]) {
    EVENTS[name][1](sim, pull, pick);
    tick(sim, pick);
  }
  for (const _ of [1, 2, 3, 4]) sim.reconcile(pull);
}

/** A bot pushes again while a person's `/plan` is on its way. */
function pushPastCommand(sim, pull, pick) {
  comment(sim, pull, pick, "maintainer", "/plan", true);
  const written = pull.comments.at(-1);
  tick(sim, pick);
  EVENTS.push[1](sim, pull, pick);
  sim.deliver(pull, written);
  sim.settle();
}

function reviewersIn(world) {
  if (world.guarded) return ["reviewer", "colleague", "maintainer"];
  return hasLayers(world) ? ["reviewer", "colleague"] : ["reviewer"];
}

/** The proper way to an apply. */
function goAhead(sim, pull, pick) {
  const rarely = mostly(pick);
  const named = () => `/apply ${pick(sim.world.stacks)}`;
  meddleWith(sim, pull, pick, [
    () => prepare(sim, pull, pick),
    () => allowDestroy(sim, pull, pick, rarely("maintainer", ...PEOPLE)),
    () => {
      const all = reviewersIn(sim.world);
      const few = [all.slice(0, 2), ["reviewer", "review-bot"], ["colleague", "maintainer"]];
      for (const login of sim.world.guarded ? pick([all, all, ...few]) : all)
        review(sim, pull, pick, rarely(login, ...PEOPLE), "approved", rarely(pull.head, pull.heads[0]));
    },
    () => comment(sim, pull, pick, rarely("author", ...PEOPLE), pick(["/apply", "/apply", "/apply", named()])),
    () => sim.reconcile(pull, rarely(undefined, "before-comment", "before-receipt")),
    () => sim.runs(pull).forEach((run) => sim.claim(pull, run)),
    () => sim.jobs.filter(({ started }) => !started).forEach((job) => sim.work(job)),
    () =>
      pick([
        () => sim.settle(),
        () => sim.settle(),
        () => EVENTS[pick(["fail", "crash", "goSilent", "unlockAtOnce", "pushAtOnce"])][1](sim, pull, pick),
        () => {},
      ])(),
  ]);
}

/** Approvals and an `/apply` with nothing amiss, to get to the later layers and waves. */
function nextRound(sim, pull, pick) {
  sim.settle();
  for (const login of ["reviewer", "colleague"]) review(sim, pull, pick, login, "approved");
  comment(sim, pull, pick, "maintainer", "/apply", false);
  sim.settle(pick([undefined, undefined, ({ task }) => task.kind !== "apply", ({ started }) => !started]));
}

/** The proper way through the waves. */
function rollOut(sim, pull, pick) {
  const bake = () => EVENTS.bake[1](sim, pull, pick);
  const promote = () => comment(sim, pull, pick, mostly(pick)("maintainer", ...PEOPLE), "/promote");
  meddleWith(sim, pull, pick, [() => nextRound(sim, pull, pick), bake, bake, promote, () => sim.settle()]);
}

/** A change that is made after a reader's turn has come may go unseen, as docs/guides/layers.md says. */
function changeByHand(sim, _, pick) {
  const steps = [...sim.pullRecords.values()].flatMap(({ commands }) =>
    commands.flatMap((each) => each.progress.steps ?? []),
  );
  if (!steps.some(({ begun, result }) => begun && result === null))
    sim.world.states[pick(["a", sim.world.stacks[1]])].byHand += 1;
}

/** Two commands whose webhooks arrive in the wrong order, with the second one's work done in between. */
function overtake(sim, pull, pick) {
  const [early, late] = pick([
    ["/apply", "/cancel"],
    ["/unlock a", "/apply"],
  ]);
  sim.settle();
  review(sim, pull, pick, "reviewer", "approved");
  comment(sim, pull, pick, "maintainer", early, true);
  comment(sim, pull, pick, "maintainer", late, false);
  sim.settle();
  sim.deliver(pull, pull.comments.at(-2));
  sim.settle();
}

/** After a plan is replaced by an identical one: an old `/apply` that comes late, or a new one on the old approval. */
function leanOnOldPlan(sim, pull, pick) {
  sim.settle();
  review(sim, pull, pick, "reviewer", "approved");
  const late = pick([true, false]);
  comment(sim, pull, pick, "maintainer", "/apply", late);
  const apply = pull.comments.at(-1);
  sim.reconcile(pull);
  for (const run of sim.runs(pull)) sim.claim(pull, run);
  for (const _ of ["starts", "fails"]) for (const job of sim.jobs) sim.work(job, true);
  comment(sim, pull, pick, "maintainer", "/plan", false);
  sim.settle();
  if (late) sim.deliver(pull, apply);
  else comment(sim, pull, pick, "maintainer", "/apply", false);
  sim.settle();
}

/** A push that lets a plan be reused, and then an `/apply` that may lean on what was said before it. */
function pushPastPlan(sim, pull, pick) {
  sim.settle();
  allowDestroy(sim, pull, pick, "maintainer");
  review(sim, pull, pick, "reviewer", "approved");
  sim.settle();
  const late = pick([true, false, false]);
  if (late) comment(sim, pull, pick, "maintainer", "/apply", true);
  const written = pull.comments.at(-1);
  sim.world.push(pull, {
    ...sim.world.commits.get(pull.head),
    ...pick([{}, {}, { [pick(sim.world.stacks.slice(1))]: pick(CHANGES) }, { script: 2 }]),
  });
  EVENTS.repointReviews[1](sim, pull);
  tick(sim, pick);
  sim.settle();
  if (pick([true, false])) review(sim, pull, pick, "reviewer", "approved");
  if (late) sim.deliver(pull, written);
  else comment(sim, pull, pick, "maintainer", "/apply", false);
  sim.settle();
}

/** Plans are queued, and then the pull request is closed with no webhook to tell of it. */
function closeUnseen(sim, pull, pick) {
  EVENTS.push[1](sim, pull, pick);
  sim.reconcile(pull);
  for (const run of sim.runs(pull)) sim.claim(pull, run);
  for (const job of sim.jobs.filter(({ task }) => task.kind === "discover")) sim.work(job);
  sim.reconcile(pull);
  if (pull.state === "open") sim.world.edit(pull, { state: "closed" });
  for (const run of sim.runs(pull)) sim.claim(pull, run);
}

function unlockAtOnce(sim, pull, pick) {
  comment(sim, pull, pick, "maintainer", `/unlock ${pick(sim.world.stacks)}`, false);
  sim.reconcile(pull);
}

/** The recovery steps have people make sure that a lost apply has stopped. Here they may not have. */
function haunt(sim) {
  for (const { started, task } of sim.jobs) if (started) sim.promises.haunted.add(task.stack.id);
}

function elapse(sim, milliseconds) {
  for (const _ of [1, 2]) {
    sim.world.now += milliseconds;
    for (const pull of sim.world.pulls) sim.reconcile(pull);
  }
}

/** To any moment, and most often to a late one, as after a failover. The latest is what a crash leaves. */
function restore(sim, _, pick) {
  const backup = pick(sim.backups.slice(-pick([1, 4, 12, 40, Infinity])));
  if (backup === undefined) return;
  const isCrash = backup === sim.backups.at(-1);
  haunt(sim);
  const repaired = sim.restore(backup);
  ok(!isCrash || repaired === 0, "a crash raises no alarm");
  sim.promises.count(repaired > 0 ? "records repaired" : "nothing to repair");
}

const whileOpen = (event) => (sim, pull, pick) => pull.state === "open" && event(sim, pull, pick);

const UPSETS = [
  "push",
  "pushBack",
  "pushBack",
  "pushToBase",
  "rewindBase",
  "review",
  "dismiss",
  "draft",
  "retarget",
  "closeOrReopen",
];

/** A change, perhaps undone at once or followed by others in the same second, with passes and webhooks among them. */
function flurry(sim, pull, pick) {
  const first = pick([...UPSETS, "bypass", ...(sim.world.guarded ? ["runCheck", "runCheck"] : [])]);
  const undo = { push: "pushBack", pushToBase: "rewindBase", review: "dismiss" }[first] ?? first;
  const more = () => pick([first, undo, undo, pick(UPSETS), undefined]);
  for (const name of [first, more(), more(), more()]) {
    if (name !== undefined) EVENTS[name][1](sim, pull, pick);
    sim.world.now += pick([0, 0, 1000]);
    for (const _ of [1, 2])
      EVENTS[pick(["reconcile", "reconcile", "lateWebhook", "claim", "work"])][1](sim, pull, pick);
  }
}

/** An apply that is ready to start, or a green check, meets a flurry. */
function lastMoment(sim, pull, pick) {
  sim.world.now += MAX_LAG_MS;
  prepare(sim, pull, pick);
  for (const login of reviewersIn(sim.world)) review(sim, pull, pick, login, "approved");
  comment(sim, pull, pick, "maintainer", "/apply", false);
  sim.settle(pick([undefined, ({ task }) => task.kind !== "apply"]));
  flurry(sim, pull, pick);
  sim.settle();
}

const isGuarded = ({ guarded }) => guarded === true;
const lags = (world) => world.lags === true;
const LONG = ["goAhead", "rollOut", "lastMoment"];

/** Each with how often it happens, and in which repositories. */
export const EVENTS = {
  goAhead: [26, goAhead],
  runCheck: [6, (sim, pull, pick) => runCheck(sim, pull, pick), isGuarded],
  changeRules: [4, changeRules, isGuarded],
  pushPastCommand: [3, pushPastCommand, isGuarded],
  reviewerPushes: [
    3,
    whileOpen(({ world }, pull, pick) => world.push(pull, diff(world, pick), undefined, "reviewer")),
    isGuarded,
  ],
  flurry: [20, flurry, lags],
  lastMoment: [20, lastMoment, lags],
  lateWebhook: [10, (sim) => sim.world.deliverLate?.(), lags],
  catchUp: [6, ({ world }, _, pick) => (world.now += pick([5000, MAX_LAG_MS])), lags],
  nextRound: [16, nextRound, hasLayers],
  leanOnOldInputs: [6, leanOnOldInputs, hasLayers],
  unlockReaders: [3, unlockReaders, hasLayers],
  undoPushes: [5, undoPushes, lags],
  changeByHand: [4, changeByHand, hasLayers],
  rollOut: [20, rollOut, hasWaves],
  bake: [
    8,
    (sim, _, pick) => {
      sim.settle();
      sim.world.now += pick([BAKE_MS, BAKE_MS, BAKE_MS, BAKE_MS / 2]);
      sim.settle(pick([undefined, undefined, ({ task }) => task.kind !== "apply", () => false]));
    },
    hasWaves,
  ],
  sicken: [6, ({ world }, _, pick) => (world.states[pick(["a", "b@eu", "b@eu", "b@za"])].sick = true), hasWaves],
  recover: [6, ({ world }) => world.stacks.forEach((id) => (world.states[id].sick = false)), hasWaves],
  steer: [5, (sim, pull, pick) => comment(sim, pull, pick, pick(PEOPLE), pick(["/promote", "/probe"])), hasWaves],
  leanOnOldPlan: [2, leanOnOldPlan],
  pushPastPlan: [5, whileOpen(pushPastPlan)],
  overtake: [2, overtake],
  pushAtOnce: [1, (sim, pull, pick) => ["push", "settleOthers"].forEach((name) => EVENTS[name][1](sim, pull, pick))],
  settleOthers: [1, (sim) => sim.settle(({ started }) => !started)],
  closeUnseen: [1, closeUnseen],
  unlockAtOnce: [1, unlockAtOnce],
  settle: [6, (sim) => sim.settle()],
  open: [2, (sim, _, pick) => sim.world.pulls.length < 3 && open(sim, pick, pick([true, false, false, false, false]))],
  push: [
    5,
    whileOpen(({ world }, pull, pick) =>
      world.push(pull, pick([diff(world, pick), diff(world, pick), world.commits.get(pull.head)])),
    ),
  ],
  pushBack: [
    1,
    whileOpen(
      ({ world }, pull, pick) =>
        pull.heads.length > 1 && world.push(pull, null, pick(pull.heads.filter((head) => head !== pull.head))),
    ),
  ],
  repointReviews: [
    2,
    ({ world }, pull) =>
      world.editReviews(
        pull,
        pull.reviews.map((each) => ({ ...each, commit: pull.head })),
      ),
  ],
  pushToBase: [
    2,
    ({ world }, _, pick) =>
      world.extend("main", { ...world.commits.get(world.tips.main), [pick(world.stacks)]: pick([1, 3, 5]) }),
  ],
  rewindBase: [1, rewindBase],
  review: [
    3,
    (sim, pull, pick) => review(sim, pull, pick, pick(PEOPLE), pick(["approved", "approved", "changes-requested"])),
  ],
  dismiss: [2, dismiss],
  requireReview: [1, ({ world }, pull) => world.edit(pull, { reviewRequired: !pull.reviewRequired })],
  changeRole: [
    2,
    ({ world }, _, pick) =>
      (world.roles[pick(["author", "reviewer", "maintainer"])] = pick(["read", "write", "maintain"])),
  ],
  command: [
    7,
    (sim, pull, pick) =>
      comment(
        sim,
        pull,
        pick,
        pick([...PEOPLE, "maintainer", "maintainer"]),
        pick(["/apply", "/apply", "/plan", "/plan a", "/cancel", "/unlock a", `/unlock ${pick(sim.world.stacks)}`]),
      ),
  ],
  redeliver: [4, (sim, pull, pick) => pull.comments.length > 0 && sim.deliver(pull, pick(pull.comments))],
  draft: [1, whileOpen(({ world }, pull) => world.edit(pull, { draft: !pull.draft }))],
  retarget: [
    1,
    whileOpen(({ world }, pull) => world.edit(pull, { baseRef: pull.baseRef === "main" ? "feature" : "main" })),
  ],
  mergeElsewhere: [
    1,
    whileOpen((sim, pull) => (sim.world.edit(pull, { baseRef: "feature" }), sim.settle(), sim.world.merge(pull))),
  ],
  merge: [5, whileOpen((sim, pull) => (sim.reconcile(pull), pull.green && sim.world.merge(pull)))],
  bypass: [1, whileOpen(({ world }, pull) => world.merge(pull))],
  closeOrReopen: [
    2,
    ({ world }, pull) => world.edit(pull, { state: { open: "closed", closed: "open", merged: "merged" }[pull.state] }),
  ],
  reconcile: [
    4,
    (sim, pull, pick) => sim.reconcile(pull, pick([undefined, undefined, "before-comment", "before-receipt"])),
  ],
  claim: [3, (sim, pull) => sim.runs(pull).forEach((run) => sim.claim(pull, run))],
  work: [5, work],
  fail: [2, (sim, _, pick) => sim.jobs.length > 0 && sim.work(pick(sim.jobs), true)],
  crash: [3, (sim, _, pick) => sim.jobs.length > 0 && (sim.kill(pick(sim.jobs)), elapse(sim, LEASE_MS))],
  goSilent: [1, (sim) => (sim.jobs.forEach((job) => (job.silent = true)), haunt(sim), elapse(sim, LEASE_MS))],
  expire: [1, ({ world }) => (world.now += TTL_MS)],
  wipe: [1, (sim) => (haunt(sim), sim.wipe())],
  restore: [25, restore, ({ restores }) => restores === true],
};

export function namesIn(world) {
  return Object.keys(EVENTS).filter((name) => EVENTS[name][2]?.(world) ?? true);
}

export function begin(sim, pick) {
  if (sim.world.guarded) changeRules(sim, undefined, pick);
  for (const _ of [1, 2]) open(sim, pick);
}

/** With the faults over, everything must come to rest with an answer. */
export function finish(sim) {
  sim.calmDown?.();
  for (const job of sim.jobs) job.silent = false;
  elapse(sim, LEASE_MS);
  sim.settle();
  // A bake ends by itself, but a manual wave waits for a person for as long as it takes.
  for (let round = 0; hasWaves(sim.world) && round < 4; round++) {
    const waiting = sim.world.pulls.filter(({ waits }) => waits);
    if (waiting.length === 0) break;
    for (const pull of waiting) comment(sim, pull, ([first]) => first, "author", "/promote", false);
    sim.world.roles.author = "maintain";
    sim.settle();
    sim.world.now += BAKE_MS;
    sim.settle();
  }
}
