import assert from "node:assert/strict";
import { CLI, freePort, install, Program, until } from "../../support/installation.mjs";
import { answer, answersTo, approved, checks, merged, planIdOf, summary } from "../../support/people.mjs";
import { value } from "../../support/repository.mjs";
import { applyAsPlanned, leaveEarlierWork, operate, operatorsView, unsavedState } from "./earlier-work.mjs";

const WEBHOOKS = "/api/github/webhooks";
/** Enough that the import takes long enough to be killed. */
const FILLER_RUNS = 2000;

function become(program, cli) {
  program.command = ["--liftoff-only", cli];
  return program.start();
}

async function ready(url) {
  await until("the server is ready", async () => (await fetch(`${url}/readyz`)).ok);
}

async function addFiller({ redis }) {
  const writes = redis.pipeline();
  for (let run = 0; run < FILLER_RUNS; run++) writes.set(`planlock:log:filler-${run}`, "x".repeat(1000), "EX", 3600);
  await writes.exec();
}

async function killInMidImport(it, server) {
  const first = (table) => it.database.sql.selectFrom(table).selectAll().limit(1).executeTakeFirst();
  const auditLength = async () => it.redis.xlen((await it.redis.keys("planlock:audit:*"))[0]);
  await become(server, CLI);
  await until("the import has stored something", () => first("blobs").catch(() => undefined));
  await server.end("SIGKILL");
  assert.equal((await first("redis_import")).phase, "copying");
  assert.equal((await it.redis.keys("planlock:log:filler-*")).length, FILLER_RUNS);
  assert.ok((await auditLength()) > 0);
}

/** A command that reaches only the old server is refused, and left for the new one to ask for again. */
async function commentToOldServer(it, pull, body) {
  const [old, refusals] = [it.servers[1], () => it.servers[1].output.split("A webhook could not be stored").length];
  const before = refusals();
  it.github.webhookUrls = [it.urls[1] + WEBHOOKS];
  const comment = await pull.comment("author", body);
  await until("the old server refuses the webhook", () => refusals() > before);
  assert.ok(old.running);
  assert.deepEqual(answersTo(pull, comment), []);
  it.github.webhookUrls = [it.urls[0] + WEBHOOKS];
  return comment;
}

async function upgrade(it, earlierCli, kind, say) {
  const { PLANLOCK_KEY } = it.shared;
  const [server, oldWorker] = [it.servers[0], await it.addWorker({ PLANLOCK_KEY, PLANLOCK_WORKER_TOKEN: undefined })];
  const work = await leaveEarlierWork(it, earlierCli);
  const { e, gates, holder, early, late, unsaved, saving, failing, planning, queued } = work;
  const before = await operatorsView(it, earlierCli, work);
  const chain = await operate(it, earlierCli, "audit", e.fullName, "--json");
  say(
    "Before: a hold, two approved plans, a freeze, an unsaved state, two applies and a plan running, one run queued.",
  );

  assert.equal(await server.end(), 0);
  await addFiller(it);
  await killInMidImport(it, server);
  const comment = await commentToOldServer(it, early.pull, `/apply --plan ${early.planId}`);
  say("The first new server was killed in mid-import. Redis had lost nothing, and the old server refused a command.");

  const port = await freePort();
  const second = new Program(["server"], { ...server.env, PORT: String(port) }, "is listening");
  if (kind === "postgres") it.servers.push(second);
  await Promise.all([
    server.start(),
    kind === "postgres" && second.start().then(() => ready(`http://127.0.0.1:${port}`)),
  ]);
  await ready(it.urls[0]);
  assert.equal(it.output().match(/records are imported into/g)?.length, 1);
  assert.deepEqual(await operatorsView(it, CLI, work), before);
  assert.ok((await operate(it, CLI, "audit", e.fullName, "--json")).startsWith(chain));
  assert.deepEqual(await unsavedState(it, CLI, unsaved.answer), unsaved.state);
  say("The import was finished, once. Outputs, freezes, logs, audit entries and the unsaved state read as before.");

  gates.saving.open();
  gates.plan.open();
  assert.match(await answer(saving.pull, saving.comment), /Applied 1 stack/);
  await approved(planning);
  it.states.failWrites = true;
  gates.failing.open();
  const failure = await answer(failing.pull, failing.comment);
  it.states.failWrites = false;
  assert.equal((await unsavedState(it, CLI, failure)).resources[0].name, "slow");
  assert.deepEqual([gates.saving.entries(), gates.failing.entries(), gates.plan.arrivals()], [1, 1, 1]);
  await summary(early.pull, /no worker/i);
  assert.deepEqual([e.deployed("early"), planIdOf(queued, "queued")], [{}, undefined]);
  assert.match((await it.cli(["doctor"], server.env)).stdout, new RegExp(`earlier release.*:${oldWorker.pid}\\b`));
  say("The old worker finished its runs, once each, and took no other. Its unsaved state reached the database.");

  assert.equal(await oldWorker.end(), 0);
  await assert.rejects(become(oldWorker, CLI), /no longer takes `PLANLOCK_KEY`.*`planlock worker-token/);
  oldWorker.env.PLANLOCK_WORKER_TOKEN = (await operate(it, CLI, "worker-token")).trim();
  await oldWorker.start();
  assert.match(await answer(early.pull, comment), /Applied 1 stack/);
  await checks(queued, "success", "action_required");
  const blobKeys = async () =>
    (await it.redis.keys("planlock:*")).filter((key) => /^planlock:(log|bundle|err)/.test(key));
  await until("Redis has no blob left", async () => (await blobKeys()).length === 0);
  say("With a new worker, the refused command was redelivered and applied its old plan, and the queued run was made.");

  await it.redis.flushall();
  await until("the fence is back", async () => (await it.redis.type("planlock:repositories")) === "string");
  const frozen = await commentToOldServer(it, late.pull, "/apply");
  assert.match(await answer(late.pull, frozen), /Refused.*An incident/s);
  assert.deepEqual(await it.redis.keys("planlock:docket:*"), []);
  await operate(it, CLI, "freeze", e.fullName, "--lift", "--by", "ops");
  await applyAsPlanned(e, late);
  await applyAsPlanned(e, { pull: planning, stack: "planning", planId: planIdOf(planning, "planning") });
  await summary(await e.open(e.stack("held", value("x", "rival"))), `Preview, waiting for #${holder.pull.number}`);
  await merged(holder.pull);
  await operate(it, CLI, "audit", "verify");
  assert.deepEqual(it.github.violations, []);
  say("After FLUSHALL the old server still did nothing. The freeze, the hold, the plans and the audit chain stood.");
}

/** Two old servers and an old worker. One server is replaced, and the other is left running to the end. */
export async function upgradeServers(earlierCli, database, say) {
  const it = await install({
    servers: 2,
    workers: 0,
    concurrency: 3,
    command: ["--liftoff-only", earlierCli],
    database,
    env: { PLANLOCK_SWEEP_SECONDS: "3" },
  });
  try {
    await upgrade(it, earlierCli, database, say);
  } catch (error) {
    for (const program of [...it.servers, ...it.workers]) console.error(`${program.output.slice(-2500)}\n`);
    throw error;
  } finally {
    await it.stop();
  }
}
