import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import {
  answer,
  answersTo,
  applied,
  approved,
  checks,
  command,
  createApplyGate,
  everythingStored,
  newRepository,
  merged,
  planGate,
  reconciled,
  rowOf,
  summary,
  summaryOf,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({ env: { PLANLOCK_LEASE_SECONDS: "2", PLANLOCK_SWEEP_SECONDS: "3" } });

afterEach(async () => {
  it.states.failWrites = false;
  for (const worker of it.workers) worker.signal("SIGCONT");
  for (const program of [...it.servers, ...it.workers]) if (!program.running) await program.start();
});

/** A pull request whose apply is running, and goes on when its gate opens. */
async function midApply(files = {}) {
  const e = await newRepository(it, files);
  const applyGate = await createApplyGate("slow");
  const pull = await e.open(e.stack("a", applyGate.code));
  await approved(pull);
  const comment = await pull.comment("author", "/apply");
  await applyGate.entered();
  return { e, pull, applyGate, comment };
}

async function endsAppliedOnce({ e, pull, applyGate, comment }) {
  await checks(pull, "success", "success");
  await reconciled(it, e.repo, pull);
  expect([applyGate.entries(), Object.keys(e.deployed("a")), answersTo(pull, comment).length]).toEqual([
    1,
    ["slow"],
    1,
  ]);
}

test("a worker killed during a plan: another redoes it", async () => {
  const e = await newRepository(it);
  const gate = await planGate();
  const pull = await e.open(e.stack("a", gate.code, value("x", 1)));
  await gate.reached();
  await it.workers[0].end("SIGKILL");
  await it.workers[0].start();
  await gate.reached(2);
  gate.open();
  await checks(pull, "success", "action_required");
  expect(rowOf(pull, "a")[0]).toBe("1");
});

test("a worker killed during an apply: unknown, never rerun, still held, and no child is left", async () => {
  const { e, pull, applyGate, comment } = await midApply({ "planlock.yml": "max_destroy: 1\n" });
  await it.workers[0].end("SIGKILL");
  await until("no child is left", () => !applyGate.isOccupied());
  await it.workers[0].start();
  expect(await answer(pull, comment)).toContain("Outcome unknown");
  await checks(pull, "failure", "failure");
  expect(summaryOf(pull)).toMatch(/will not be run again.*force-unlock.*`\/plan a`/s);
  expect(await command(pull, "author", "/apply")).toContain("Its outcome is unknown");
  await e.repo.commit("main", { "README.md": "# moved on\n" });
  await summary(await e.open(e.stack("a", value("other", 1))), `waiting for #${pull.number}`);
  expect([applyGate.entries(), rowOf(pull, "a")[3]]).toEqual([1, "❓ Apply outcome unknown"]);

  applyGate.open();
  await command(pull, "author", "/plan");
  await checks(pull, "success", "action_required");
  expect(await command(pull, "author", "/apply")).toContain("approved before this plan was published");
  await applied(pull);
});

test("a worker that was only paused is unknown meanwhile, and its late result is taken", async () => {
  const running = await midApply();
  it.workers[0].signal("SIGSTOP");
  await summary(running.pull, "Apply outcome unknown");
  running.applyGate.open();
  expect(await answer(running.pull, running.comment)).toContain("Outcome unknown");
  it.workers[0].signal("SIGCONT");
  await endsAppliedOnce(running);
  const said = () => answersTo(running.pull, running.comment)[0].body;
  await until("the answer is corrected", () => said().includes("Applied 1 stack"));
  expect(said()).not.toContain("unknown");
});

test("SIGTERM drains: the running apply finishes, and the worker then exits", async () => {
  const running = await midApply();
  const exited = it.workers[0].end("SIGTERM");
  await until("it drains", () => it.workers[0].output.includes("Stopping once running applies have ended"));
  expect(running.applyGate.isOccupied()).toBe(true);
  running.applyGate.open();
  expect(await exited).toBe(0);
  await endsAppliedOnce(running);
});

test("a timeout interrupts an apply, and its state is saved and unlocked", async () => {
  // The timeout also bounds the plan and the apply's preparation, which must both fit into it on a busy machine.
  const { e, pull, applyGate, comment } = await midApply({ "planlock.yml": "timeout: 25s\n" });
  expect(await answer(pull, comment)).toMatch(/Failed.*timeout/s);
  expect([Object.keys(e.deployed("a")), e.locked("a"), applyGate.isOccupied()]).toEqual([["slow"], false, false]);
});

test("a state that the backend refused is kept encrypted, and an operator can fetch it", async () => {
  const { pull, applyGate, comment } = await midApply();
  it.states.failWrites = true;
  applyGate.open();
  const [, runId] = /planlock errored-state (\w+)/.exec(await answer(pull, comment));
  expect(await everythingStored(it)).not.toContain("terraform_version");
  const file = join(it.directory, "errored.tfstate");
  expect((await it.cli(["errored-state", runId, file])).exitCode).toBe(0);
  expect(JSON.parse(readFileSync(file, "utf8")).resources[0].name).toBe("slow");
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect((await it.cli(["errored-state", runId, file])).stderr).toContain("Name a new file");
});

test("a state that a killed worker's apply could not save blocks once the next worker has found it", async () => {
  const { e, pull, applyGate, comment } = await midApply({ "planlock.yml": "max_destroy: 1\n" });
  it.states.failWrites = true;
  await it.workers[0].end("SIGKILL");
  await until("no child is left", () => !applyGate.isOccupied());
  expect(await answer(pull, comment)).toContain("Outcome unknown");
  await until("the binary has given up", () => !e.locked("a"));
  await it.workers[0].start();
  await summary(pull, "could not write its state");
  await command(pull, "author", "/plan");
  expect(await summary(pull, "State not saved")).toMatch(/planlock errored-state \w+/);
});

test("a server that is down for longer than the lease interrupts no apply, and gets its result", async () => {
  const running = await midApply();
  await it.servers[0].end("SIGKILL");
  const record = await it.store.records.record({
    kind: "pull",
    repositoryId: running.e.repo.id,
    number: running.pull.number,
  });
  await until("the heartbeat has run out", async () => (await it.store.heartbeats.alive(record)).size === 0);
  running.applyGate.open();
  await until("the apply has ended", () => running.e.state("a") && !running.e.locked("a"));
  await it.servers[0].start();
  await endsAppliedOnce(running);
  expect(answersTo(running.pull, running.comment)[0].body).toContain("Applied 1 stack");
});

test("a server killed after each of its writes to GitHub resumes, and repeats none", async () => {
  const e = await newRepository(it);
  const applyGate = await createApplyGate("slow");
  applyGate.open();
  let kills = 0;
  let reviving = Promise.resolve();
  const killed = new Set();
  it.github.fault = ({ method, route }) => {
    const step = `${method} ${route} ${pull?.comments().length}`;
    if (method === "GET" || !route.startsWith("/repos/") || killed.has(step)) return undefined;
    killed.add(step);
    kills += 1;
    it.servers[0].signal("SIGKILL");
    reviving = reviving.then(() => it.servers[0].end("SIGKILL")).then(() => it.servers[0].start());
    return { hang: true, afterEffect: true };
  };
  let pull;
  pull = await e.open(e.stack("a", applyGate.code));
  // Each of these waits spans several restarts.
  const timeoutMs = 180_000;
  await checks(pull, "success", "action_required", timeoutMs);
  await approved(pull);
  await summary(pull, "Ready to apply", timeoutMs);
  const comment = await pull.comment("author", "/apply");
  await until("/apply is answered", () => answersTo(pull, comment).length > 0, timeoutMs);
  it.github.fault = undefined;
  await reviving;
  await endsAppliedOnce({ e, pull, applyGate, comment });
  expect(pull.comments()).toHaveLength(3);
  expect(kills).toBeGreaterThanOrEqual(6);
}, 600_000);

test("the database lost: holds are rebuilt from GitHub before any apply, also those of closed pull requests", async () => {
  const e = await newRepository(it, { "planlock.yml": "approvals: 0\n" });
  await e.deploy({ ...e.stack("a", value("x", "old")), ...e.stack("b", value("x", "old")) });
  const [holder, closed] = [
    await e.open(e.stack("a", value("x", "new"))),
    await e.open(e.stack("b", value("x", "new"))),
  ];
  for (const pull of [holder, closed]) await applied(pull);
  await closed.close();
  await summary(closed, "stays held");

  await it.loseDatabase();
  const other = await e.open({ "a/y.tf": value("y", 1), "b/y.tf": value("y", 1) });
  await summary(
    other,
    new RegExp(
      `waiting for #${holder.number}, which holds[^]*#${closed.number} applied to this state and was then closed`,
    ),
  );
  await checks(other, "success", "action_required");
  expect(await command(other, "author", "/apply")).toContain("Refused");
  expect([e.deployed("a"), e.deployed("b")]).toEqual([{ x: "new" }, { x: "new" }]);

  await summary(holder, "✅ No changes");
  await checks(holder, "success", "success");
  expect(await merged(holder)).not.toContain("stays held");
  expect(holder.comments().filter(({ body }) => body.includes("planlock:summary"))).toHaveLength(1);
});

test("the database lost in mid-apply: the apply is not interrupted, and its state stays held as unknown", async () => {
  const { e, pull, applyGate } = await midApply();
  await it.loseDatabase();
  await summary(pull, "Apply outcome unknown");
  expect(applyGate.isOccupied()).toBe(true);
  applyGate.open();
  await until("the apply has ended", () => e.state("a") && !e.locked("a"));
  await command(pull, "author", "/plan");
  await checks(pull, "success", "success");
  expect(applyGate.entries()).toBe(1);
});

test("an eviction policy and a lack of a password are reported at start, and a lack of persistence is not", async () => {
  expect(it.servers[0].output).not.toMatch(/noeviction|appendonly|requirepass/);
  await it.redis.config("SET", "maxmemory-policy", "allkeys-lru", "appendonly", "no");
  await it.redis.acl("SETUSER", "default", "nopass");
  await it.servers[0].end();
  await it.servers[0].start();
  await until("both are reported", () => /allkeys-lru.*noeviction[^]*requirepass/.test(it.servers[0].output));
  expect(it.servers[0].output).not.toContain("appendonly");
});
