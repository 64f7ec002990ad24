// Upgrades a running installation from an earlier commit to this checkout, in the order of docs/guides/deployment.md.
import assert from "node:assert/strict";
import { createApplyGate, newRepository, value } from "../../support/repository.mjs";
import { CLI, install } from "../../support/installation.mjs";
import { answer, applied, approved, checks, command, merged, planIdOf, summary } from "../../support/people.mjs";

const [commit, earlierCli] = process.argv.slice(2);

async function replace(program, main) {
  assert.equal(await program.end(), 0);
  program.command = ["--liftoff-only", main];
  await program.start();
}

async function applyAsPlanned(e, { pull, stack, planId }) {
  assert.match(await command(pull, "author", `/apply --plan ${planId}`), /Applied 1 stack/);
  await checks(pull, "success", "success");
  assert.deepEqual(e.deployed(stack), { x: stack });
}

async function upgrade(it) {
  const e = await newRepository(it);
  const plan = async (stack) => {
    const pull = await e.open(e.stack(stack, value("x", stack)));
    await approved(pull);
    return { pull, stack, planId: planIdOf(pull, stack) };
  };
  const [holder, early, late] = [await plan("held"), await plan("early"), await plan("late")];
  await applyAsPlanned(e, holder);
  const applyGate = await createApplyGate("slow");
  const running = await e.open(e.stack("running", applyGate.code));
  await approved(running);
  const comment = await running.comment("author", "/apply");
  await applyGate.entered();
  console.log(`On ${commit}: one pull request holds a state, two are approved, and one is applying.`);

  await replace(it.servers[0], CLI);
  await applied(await e.open(e.stack("mixed", value("x", 1))));
  console.log("With one server of each release, a new pull request was planned and applied.");
  await replace(it.servers[1], CLI);
  await applyAsPlanned(e, early);
  const between = await plan("between");
  assert.match((await it.cli(["doctor"], it.servers[0].env)).stdout, /Pool `default` has 2 workers/);
  console.log("With new servers and old workers, an old plan was applied on its old approval.");

  const replaced = Promise.all(it.workers.map((worker) => replace(worker, CLI)));
  applyGate.open();
  await replaced;
  assert.match(await answer(running, comment), /Applied 1 stack/);
  assert.equal(applyGate.entries(), 1);
  console.log("The running apply ended, once, while its worker drained.");

  for (const each of [late, between]) await applyAsPlanned(e, each);
  await summary(await e.open(e.stack("held", value("x", "rival"))), `Preview, waiting for #${holder.pull.number}`);
  await merged(holder.pull);
  for (const [args, env] of [[["audit", "verify"]], [["doctor"], it.servers[0].env]]) {
    const { exitCode, stdout, stderr } = await it.cli(args, env);
    assert.equal(exitCode, 0, stdout + stderr);
  }
  assert.deepEqual(it.github.violations, []);
  console.log("With all replaced, old plans were applied, the hold stood, and the audit log and the doctor passed.");
}

let installation;
try {
  installation = await install({ servers: 2, workers: 2, command: ["--liftoff-only", earlierCli] });
  await upgrade(installation);
} catch (error) {
  console.error(installation?.output().slice(-4000) ?? "");
  throw error;
} finally {
  await installation?.stop();
}
