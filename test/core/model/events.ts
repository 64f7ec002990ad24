import { parseCommand } from "../../../src/core/syntax.ts";
import { LEASE_MS } from "./simulation.ts";
import { STACKS, TTL_MS } from "./world.ts";

/** What can happen. `pick` draws from a list, by the history's own numbers. */

const PEOPLE = ["author", "reviewer", "colleague", "maintainer", "reader"];

function diff(pick) {
  const change = () =>
    pick([
      { add: 2 },
      { add: 4 },
      { add: 2 },
      { add: 4 },
      { add: 6 },
      { drop: 1 },
      { add: 2, drop: 1 },
      undefined,
      undefined,
      { add: 8 },
    ]);
  return { a: change(), b: pick([undefined, change()]), script: pick([0, 0, 0, 1]) };
}

function tick({ world }, pick) {
  world.now += pick([1000, 1000, 1000, 1000, 1000, 1000, 1000, 0]);
}

function review(sim, pull, pick, login, verdict, commit = pull.head) {
  tick(sim, pick);
  pull.reviews.push({ id: ++sim.world.serial, login, verdict, commit, submittedAt: sim.world.githubTime });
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
  if (!lost) sim.deliver(pull, command);
}

function allowDestroy(sim, pull, pick, author) {
  const plans = [...sim.plans.values()].filter((plan) => plan.pull === pull && plan.destroy > 0);
  const plan = pick([plans.at(-1), plans.at(-1), pick(plans)]);
  if (plan !== undefined) comment(sim, pull, pick, author, `/allow-destroy ${plan.stack} ${plan.id}`);
}

/** The proper way to an apply, with something else happening in some of the gaps, where it does the most harm. */
function goAhead(sim, pull, pick) {
  const rarely = (usual, ...others) => pick([...Array(others.length * 6).fill(usual), ...others]);
  const steps = [
    () => sim.settle(),
    () => allowDestroy(sim, pull, pick, rarely("maintainer", ...PEOPLE)),
    () => review(sim, pull, pick, rarely("reviewer", ...PEOPLE), "approved", rarely(pull.head, pull.heads[0])),
    () => comment(sim, pull, pick, rarely("author", ...PEOPLE), pick(["/apply", "/apply", "/apply a", "/apply b"])),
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
  ];
  for (const step of steps) {
    if (rarely(true, false) || pick([true, false])) step();
    const meddling = rarely(undefined, ...Object.keys(EVENTS).filter((name) => name !== "goAhead"));
    if (meddling === undefined) continue;
    EVENTS[meddling][1](sim, pick([pull, pull, pick(sim.world.pulls)]), pick);
    if (pick([true, false, false])) sim.settle();
  }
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
  sim.world.push(pull, { ...sim.world.commits.get(pull.head), ...pick([{}, {}, { b: diff(pick).a }, { script: 2 }]) });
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
  if (pull.state === "open") pull.state = "closed";
  for (const run of sim.runs(pull)) sim.claim(pull, run);
}

function unlockAtOnce(sim, pull, pick) {
  comment(sim, pull, pick, "maintainer", `/unlock ${pick(STACKS)}`, false);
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

const whileOpen = (event) => (sim, pull, pick) => pull.state === "open" && event(sim, pull, pick);

/** Each with how often it happens. */
export const EVENTS = {
  goAhead: [26, goAhead],
  leanOnOldPlan: [2, leanOnOldPlan],
  pushPastPlan: [5, whileOpen(pushPastPlan)],
  overtake: [2, overtake],
  pushAtOnce: [1, (sim, pull, pick) => ["push", "settleOthers"].forEach((name) => EVENTS[name][1](sim, pull, pick))],
  settleOthers: [1, (sim) => sim.settle(({ started }) => !started)],
  closeUnseen: [1, closeUnseen],
  unlockAtOnce: [1, unlockAtOnce],
  settle: [6, (sim) => sim.settle()],
  open: [
    2,
    ({ world }, _, pick) => world.pulls.length < 3 && world.open(diff(pick), pick([true, false, false, false, false])),
  ],
  push: [
    5,
    whileOpen(({ world }, pull, pick) =>
      world.push(pull, pick([diff(pick), diff(pick), world.commits.get(pull.head)])),
    ),
  ],
  repointReviews: [2, (_, pull) => pull.reviews.forEach((each) => (each.commit = pull.head))],
  pushToBase: [
    2,
    ({ world }, _, pick) =>
      (world.tips.main = world.commit({ ...world.commits.get(world.tips.main), [pick(STACKS)]: pick([1, 3, 5]) })),
  ],
  review: [
    3,
    (sim, pull, pick) => review(sim, pull, pick, pick(PEOPLE), pick(["approved", "approved", "changes-requested"])),
  ],
  dismiss: [1, (_, pull) => pull.reviews.length > 0 && (pull.reviews.at(-1).verdict = "dismissed")],
  requireReview: [1, (_, pull) => (pull.reviewRequired = !pull.reviewRequired)],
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
        pick(["/apply", "/apply", "/plan", "/plan a", "/cancel", "/unlock a", "/unlock b"]),
      ),
  ],
  redeliver: [4, (sim, pull, pick) => pull.comments.length > 0 && sim.deliver(pull, pick(pull.comments))],
  draft: [1, (_, pull) => (pull.draft = !pull.draft)],
  retarget: [1, whileOpen((_, pull) => (pull.baseRef = pull.baseRef === "main" ? "feature" : "main"))],
  mergeElsewhere: [1, whileOpen((sim, pull) => ((pull.baseRef = "feature"), sim.settle(), sim.world.merge(pull)))],
  merge: [5, whileOpen((sim, pull) => (sim.reconcile(pull), pull.green && sim.world.merge(pull)))],
  bypass: [1, whileOpen(({ world }, pull) => world.merge(pull))],
  closeOrReopen: [2, (_, pull) => (pull.state = { open: "closed", closed: "open", merged: "merged" }[pull.state])],
  reconcile: [
    4,
    (sim, pull, pick) => sim.reconcile(pull, pick([undefined, undefined, "before-comment", "before-receipt"])),
  ],
  claim: [3, (sim, pull) => sim.runs(pull).forEach((run) => sim.claim(pull, run))],
  work: [5, (sim, _, pick) => sim.jobs.length > 0 && sim.work(pick(sim.jobs))],
  fail: [2, (sim, _, pick) => sim.jobs.length > 0 && sim.work(pick(sim.jobs), true)],
  crash: [3, (sim, _, pick) => sim.jobs.length > 0 && (sim.kill(pick(sim.jobs)), elapse(sim, LEASE_MS))],
  goSilent: [1, (sim) => (sim.jobs.forEach((job) => (job.silent = true)), haunt(sim), elapse(sim, LEASE_MS))],
  expire: [1, ({ world }) => (world.now += TTL_MS)],
  wipe: [1, (sim) => (haunt(sim), sim.wipe())],
};

export function begin(sim, pick) {
  for (const _ of [1, 2]) sim.world.open(diff(pick), false);
}

/** With the faults over, everything must come to rest with an answer. */
export function finish(sim) {
  for (const job of sim.jobs) job.silent = false;
  elapse(sim, LEASE_MS);
  sim.settle();
}
