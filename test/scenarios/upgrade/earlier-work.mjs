import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { until } from "../../support/installation.mjs";
import { approved, checks, command, planIdOf } from "../../support/people.mjs";
import { createApplyGate, newRepository, planGate, value } from "../../support/repository.mjs";

/** Runs one release's command line, which has to succeed. */
export async function operate(it, cli, ...args) {
  return (await execa(process.execPath, [cli, ...args], { env: it.shared, extendEnv: false })).stdout;
}

export async function applyAsPlanned(e, { pull, stack, planId }) {
  assert.match(await command(pull, "author", `/apply --plan ${planId}`), /Applied 1 stack/);
  await checks(pull, "success", "success");
  assert.equal(e.deployed(stack).x, stack);
}

/** The state that an apply's answer says how to fetch. */
export async function unsavedState(it, cli, answer) {
  const [, runId] = /planlock errored-state (\w+)/.exec(answer);
  const file = join(it.directory, `${runId}-${Date.now()}.tfstate`);
  await operate(it, cli, "errored-state", runId, file);
  return JSON.parse(await readFile(file, "utf8"));
}

/** What an operator can see of the earlier work. Both releases print the same for it. */
export async function operatorsView(it, cli, { e, holder }) {
  const [outputs, freezes, inventory, log] = await Promise.all([
    operate(it, cli, "outputs", e.fullName, "--json"),
    operate(it, cli, "freeze", e.fullName, "--list", "--json"),
    operate(it, cli, "inventory", e.fullName, "--json"),
    operate(it, cli, "logs", holder.planId),
  ]);
  return { outputs, freezes, inventory: inventory.includes(holder.planId), log };
}

/**
 * Leaves the earlier release with an applied and held stack, two approved plans, a freeze, an unsaved state, and one
 * worker whose three slots have two applies and a plan, so that a last pull request's run is queued.
 */
export async function leaveEarlierWork(it, earlierCli) {
  const e = await newRepository(it);
  const plan = async (stack, code = value("x", stack)) => {
    const pull = await e.open(e.stack(stack, code));
    await approved(pull);
    return { pull, stack, planId: planIdOf(pull, stack) };
  };
  const gates = {
    saving: await createApplyGate("slow"),
    failing: await createApplyGate("slow"),
    plan: await planGate(),
  };
  const holder = await plan("held", `${value("x", "held")}output "name" {\n  value = "shop"\n}\n`);
  const [early, late, unsaved, saving, failing] = await Promise.all([
    plan("early"),
    plan("held-later"),
    plan("unsaved"),
    plan("saving", gates.saving.code),
    plan("failing", gates.failing.code),
  ]);
  await applyAsPlanned(e, holder);
  it.states.failWrites = true;
  unsaved.answer = await command(unsaved.pull, "author", "/apply");
  it.states.failWrites = false;
  unsaved.state = await unsavedState(it, earlierCli, unsaved.answer);
  await operate(it, earlierCli, "freeze", e.fullName, "--reason", "An incident", "--stacks", "held*", "--by", "ops");

  for (const each of [saving, failing]) each.comment = await each.pull.comment("author", "/apply");
  const planning = await e.open(e.stack("planning", gates.plan.code, value("x", "planning")));
  await Promise.all([gates.saving.entered(), gates.failing.entered(), gates.plan.reached()]);
  const queued = await e.open(e.stack("queued", value("x", "queued")));
  await until("a run is queued", () => it.redis.zcard("planlock:queue:runs-default:prioritized"));
  return { e, gates, holder, early, late, unsaved, saving, failing, planning, queued };
}
