import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { CLI, install, until } from "../../support/installation.mjs";
import { answer, approved } from "../../support/people.mjs";
import { createApplyGate, newRepository } from "../../support/repository.mjs";
import { unsavedState } from "./earlier-work.mjs";

async function upgrade(it) {
  const e = await newRepository(it);
  /** Each worker has one slot, so the apply goes to the one that is added for it. */
  async function startApply(stack) {
    const worker = await it.addWorker({ PLANLOCK_KEY: it.shared.PLANLOCK_KEY, PLANLOCK_WORKER_TOKEN: undefined });
    const gate = await createApplyGate(stack);
    const pull = await e.open(e.stack(stack, gate.code));
    await approved(pull);
    const comment = await pull.comment("author", "/apply");
    await gate.entered();
    return { worker, gate, pull, comment };
  }
  const [drained, killed] = [await startApply("drained"), await startApply("killed")];
  const [server] = it.servers;
  await server.end();
  // With Redis there, the state would go to it, and the outbox would keep only the result.
  await it.redis.config("SET", "maxmemory", "1");
  it.states.failWrites = true;
  drained.gate.open();
  await drained.worker.end();
  await killed.worker.end("SIGKILL");
  await it.redis.config("SET", "maxmemory", "0");
  const outbox = join(it.directory, "worker-0/outbox");
  assert.equal((await readdir(outbox)).length, 1);
  assert.deepEqual(await it.redis.keys("planlock:errored-state:*"), []);

  server.command = drained.worker.command = ["--liftoff-only", CLI];
  await server.start();
  await until("the server is ready", async () => (await fetch(`${it.urls[0]}/readyz`)).ok);
  const record = await it.store.records.record({ kind: "pull", repositoryId: e.repo.id, number: killed.pull.number });
  Object.assign(drained.worker.env, { PLANLOCK_KEY: undefined, PLANLOCK_WORKER_TOKEN: await it.newToken() });
  await drained.worker.start();

  const fromOutbox = await unsavedState(it, CLI, await answer(drained.pull, drained.comment));
  assert.equal(fromOutbox.resources[0].name, "drained");
  const salvaged = await until("the dead worker's state is stored", () =>
    unsavedState(it, CLI, `planlock errored-state ${record.runs[0].id}`).catch(() => undefined),
  );
  assert.equal(salvaged.resources[0].name, "killed");
  await until("the outbox is empty", async () => (await readdir(outbox)).length === 0);
}

/** Old workers leave one unsaved state in an outbox and another in a run's directory, both sealed with `PLANLOCK_KEY`. */
export async function upgradeWorkersDisk(earlierCli) {
  const it = await install({ workers: 0, concurrency: 1, command: ["--liftoff-only", earlierCli] });
  try {
    await upgrade(it);
  } catch (error) {
    console.error(it.output().slice(-6000));
    throw error;
  } finally {
    await it.stop();
  }
}
