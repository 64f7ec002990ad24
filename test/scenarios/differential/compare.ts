import { rm } from "node:fs/promises";
import { changesOf, describeChange, unlike } from "../../support/changes.mjs";
import { answer, checks, summary, summaryOf } from "../../support/people.mjs";
import { logsNamedIn, TIMEOUT_MS, storedPlans } from "./stored-plans.ts";

const json = (value) => JSON.stringify(value) ?? "nothing";

/** The laptop and the worker share this machine, and no run may find what another left outside its own directory. */
const sweep = ({ litter = [] }) => Promise.all(litter.map((path) => rm(path, { force: true })));

const claim = (id, { changes }) => `${id}: Planlock says that it has changes, and lists ${json(changes.listed)}`;

/** The reasons that a comment lists. */
const reasons = (comment) => comment.match(/(?<=^- ).*/gm) ?? [comment];

/** Runs the bare tool for each of the fixture's `uses`, each in a fresh clone. */
async function onLaptop({ laptop }, repo, revision, work) {
  await sweep(revision);
  const runs = revision.uses.map(async (use) => work(await laptop.open(repo, revision.branch, use)));
  await Promise.allSettled(runs);
  await sweep(revision);
  return Promise.all(runs);
}

async function barePlans(world, repo, revision) {
  const plans = await onLaptop(world, repo, revision, async (bare) =>
    Object.entries(await bare.plan()).map(([id, plan]) => [id, { plan, show: (file) => bare.show(id, file) }]),
  );
  return new Map<string, any>(plans.flat());
}

/** Otherwise the two sides could agree because the fixture does not do what it means to. */
function checkFixture(bare, { unchanged = [], expected = {} }) {
  for (const [id, { plan }] of bare) {
    const changes = changesOf(plan);
    if ((changes.size === 0) !== unchanged.includes(id)) {
      throw new Error(`The fixture is wrong: the bare tool finds ${changes.size} changes in ${id}.`);
    }
  }
  for (const [id, values] of Object.entries<any>(expected)) {
    if (!bare.has(id)) throw new Error(`The fixture is wrong: the bare tool does not plan ${id}.`);
    const changes = changesOf(bare.get(id).plan);
    for (const [address, pattern] of Object.entries<RegExp>(values)) {
      const value = json(changes.get(address)?.after.input);
      if (!pattern.test(value)) throw new Error(`The fixture is wrong: ${address} in ${id} is ${value}.`);
    }
  }
}

function failures({ stacks, isGreen }, pull) {
  const failed = [...stacks].filter(([, { failure }]) => failure);
  if (failed.length > 0) return failed.map(([id, { failure }]) => `${id}: Planlock's plan failed: ${failure}`);
  return isGreen ? [] : reasons(summaryOf(pull)).map((reason) => `Planlock's check failed: ${reason}`);
}

async function afterBareApply(world, repo, { uses, ...revision }, planned) {
  const differences = [];
  for (const { directory, id = directory } of uses) {
    const covers = (stack) => stack === id || stack.startsWith(`${id}/`);
    if (![...planned.stacks.keys()].some(covers)) differences.push(`${id}: Planlock does not plan it`);
  }
  const changing = [...planned.stacks].filter(([, stack]) => stack.summary?.hasChanges);
  // A plan file can be shown only where `init` has run, and a run that agrees has no need of that.
  const bare = changing.length > 0 ? await barePlans(world, repo, { uses, ...revision }) : new Map();
  for (const [id, { file, summary: stored }] of changing) {
    const changes = file && bare.has(id) ? [...changesOf(await bare.get(id).show(file))] : [];
    if (changes.length === 0) differences.push(claim(id, stored));
    for (const [address, change] of changes) {
      differences.push(`${id}: ${address}: Planlock would ${describeChange(change)}`);
    }
  }
  return differences;
}

async function betweenPlans(bare, planned) {
  const differences = [];
  for (const id of new Set([...planned.known, ...planned.stacks.keys()])) {
    const isSkipped = planned.stacks.get(id)?.summary?.skipped;
    if (!bare.has(id) && !isSkipped) differences.push(`${id}: only Planlock takes it for a stack`);
  }
  for (const [id, { plan, show }] of bare) {
    const { summary: stored, file, failure } = planned.stacks.get(id) ?? {};
    if (failure) continue;
    if (stored && !stored.binaryVersion.includes(plan.terraform_version)) {
      differences.push(`${id}: Planlock ran ${stored.binaryVersion}, and the bare tool is ${plan.terraform_version}`);
      continue;
    }
    const [theirs, ours] = [changesOf(plan), file ? changesOf(await show(file)) : new Map()];
    if (stored?.hasChanges && ours.size === 0) differences.push(claim(id, stored));
    for (const address of new Set([...theirs.keys(), ...ours.keys()])) {
      const [left, right] = [theirs.get(address), ours.get(address)];
      const places = left && right ? unlike(left, right) : [["actions", left?.actions, right?.actions]];
      for (const [path, a, b] of places) {
        differences.push(`${id}: ${address}: ${path} is ${json(a)} by the bare tool and ${json(b)} by Planlock`);
      }
    }
  }
  return differences;
}

async function afterPlanlockApply(world, repo, revision, pull) {
  await sweep(revision);
  await pull.review("reviewer", "APPROVED");
  const result = await answer(pull, await pull.comment("author", "/apply"), TIMEOUT_MS);
  if (!/\*\*Applied \d+ stacks?\*\*/.test(result)) {
    return [reasons(result).join("\n") + (await logsNamedIn(world.installation, result))];
  }
  await checks(pull, "success", "success", TIMEOUT_MS);
  return [...(await barePlans(world, repo, revision))].flatMap(([id, { plan }]) =>
    [...changesOf(plan)].map(([address, change]) => `${id}: ${address}: the bare tool would ${describeChange(change)}`),
  );
}

/**
 * Takes a fixture through two pull requests, and gives a line for each way in which Planlock and the bare tool differ.
 *
 * 1. The bare tool applies the first revision, and Planlock must then plan no changes.
 * 2. Both plan the second revision, and must find the same changes.
 * 3. Planlock applies that, and the bare tool must then find nothing to do.
 *
 * `fixture` is called with the revision's number and the world. It gives the repository's `files` and the `uses` of the
 * bare tool. It may list the stacks that the second revision leaves `unchanged`, the inputs that are `expected` in a
 * stack's resources, and the `litter` that the code leaves outside a clone.
 */
export async function differences(world, fixture): Promise<string[]> {
  const { installation, laptop } = world;
  const repo = await world.createRepository();
  const lines = [];
  const note = (step, found) => lines.push(...found.map((line) => `[${step}] ${line}`));
  async function push(number, tag?) {
    const revision = { branch: `revision-${number}`, ...fixture({ ...world.placesOf(repo), revision: number }) };
    await laptop.push(repo, { ...revision, tag });
    return revision;
  }

  const first = await push(1, "v1.0.0");
  await onLaptop(world, repo, first, (bare) => bare.apply());
  const adoption = await repo.openPull({ branch: first.branch });
  const adopted = await storedPlans(installation, repo, adoption);
  note("bare apply", [...failures(adopted, adoption), ...(await afterBareApply(world, repo, first, adopted))]);
  await adoption.merge({ bypass: true });
  await summary(adoption, /Planlock: Merged/, TIMEOUT_MS);

  const second = await push(2);
  const bare = await barePlans(world, repo, second);
  checkFixture(bare, second);
  const pull = await repo.openPull({ branch: second.branch });
  const planned = await storedPlans(installation, repo, pull);
  note("plans", [...failures(planned, pull), ...(await betweenPlans(bare, planned))]);

  if (planned.isGreen && [...planned.stacks.values()].some(({ file }) => file)) {
    note("Planlock's apply", await afterPlanlockApply(world, repo, second, pull));
  }
  return lines;
}
