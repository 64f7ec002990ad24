import { createHmac, randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { tablesAfter } from "../../src/server/backup/layout.ts";
import { openStore } from "../../src/server/store/store.ts";
import { connect } from "../support/databases.mjs";
import { query } from "../support/postgres.mjs";
import { shownOn } from "../support/requests.mjs";
import {
  answer,
  applied,
  approved,
  checks,
  command,
  createApplyGate,
  merged,
  newRepository,
  planIdOf,
  reconciled,
  replanned,
  summary,
  summaryOf,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const BEHIND = "The database is behind GitHub";

const end = (programs, signal?) => Promise.all(programs.map((program) => program.end(signal)));
const start = (programs) => Promise.all(programs.map((program) => program.start()));

async function planlock(it, args: string[], DATABASE_URL = it.databaseUrl): Promise<void> {
  expect(await it.cli(args, { DATABASE_URL })).toMatchObject({ exitCode: 0, stderr: "" });
}

async function countedApply(label: string) {
  const gate = await createApplyGate(label);
  gate.open();
  return gate;
}

/** An `/apply` that is accepted and marked on GitHub, with no worker to start it. */
async function queueApply(it, e, pull) {
  const comment = await pull.comment("author", "/apply");
  const subject = { kind: "pull", repositoryId: e.repo.id, number: pull.number };
  await until("the apply is queued", async () =>
    (await it.store.records.record(subject)).runs.some(({ task }) => task.kind === "apply"),
  );
  return comment;
}

async function repairedPulls(e): Promise<number[]> {
  return (await e.audit()).flatMap(({ kind, pull }) => (kind === "records-repaired" ? pull : [])).toSorted();
}

async function redeliverCommands({ github, urls }, e): Promise<void> {
  const isCommand = ({ name, payload }) =>
    name === "issue_comment" && payload.repository.id === e.repo.id && payload.comment.body.startsWith("/");
  for (const { name, payload } of github.webhooks.filter(isCommand)) {
    const body = JSON.stringify(payload);
    const signature = `sha256=${createHmac("sha256", github.environment.WEBHOOK_SECRET).update(body).digest("hex")}`;
    const headers = { "x-github-event": name, "x-github-delivery": randomUUID(), "x-hub-signature-256": signature };
    expect((await fetch(`${urls[0]}/api/github/webhooks`, { method: "POST", headers, body })).status).toBe(200);
  }
}

function answersOn(pulls): string[] {
  const bodies = pulls.flatMap((pull) => pull.comments().map(({ body }) => body));
  return bodies.filter((body) => body.startsWith("<!-- planlock:answer:"));
}

async function oldBackupIsRepaired(it, { backUp, restore }): Promise<void> {
  const e = await newRepository(it);
  await e.repo.commit("main", { ...e.stack("c", value("unapplied", 1)), ...e.stack("d") });
  const [first, second] = [await countedApply("first"), await countedApply("second")];
  const queued = await e.open(e.stack("a", first.code));
  const unlocked = await e.open(e.stack("b", value("x", 1)));
  const overtaken = await e.open({ "c/more.tf": value("x", 1) });
  const idle = await e.open({ "d/more.tf": value("x", 1) });
  await Promise.all([applied(unlocked), ...[queued, overtaken, idle].map(approved)]);
  const [overtakenPlan, idlePlan] = [planIdOf(overtaken, "c"), planIdOf(idle, "d")];
  await planlock(it, ["freeze", e.fullName, "--reason", "It is kept.", "--stacks", "d"]);
  await end(it.workers);
  const apply = await queueApply(it, e, queued);
  await backUp();

  await start(it.workers);
  // It changes no file of `c`, so nothing but its marker can void the other plan for that state.
  const landed = await e.open({ "README.md": "# repaired\n" });
  const holder = await e.open(e.stack("e", second.code));
  await checks(landed, "success", "success");
  await landed.comment("author", "/plan c");
  await Promise.all([
    answer(queued, apply),
    applied(landed),
    applied(holder),
    e.applyByHand(e.stack("b", value("x", 2))),
  ]);
  const mergedSummary = await merged(landed);
  await command(unlocked, "maintainer", "/unlock b");
  await checks(unlocked, "success", "action_required");
  const lostPlan = await replanned(overtaken, "c", overtakenPlan);
  await end([...it.workers, ...it.servers]);
  const pulls = [queued, unlocked, landed, holder];
  const answers = answersOn(pulls);
  const greens = [];
  it.github.onCheck = (_, run) => run.conclusion === "success" && greens.push(`${run.name} ${run.headSha}`);
  await Promise.all([restore(), it.redis.flushall()]);
  await start([...it.servers, ...it.workers]);

  await until("the server says that it is behind", () => it.output().includes(BEHIND));
  await redeliverCommands(it, e);
  const follower = await e.open(e.stack("e", value("x", 2)));
  await summary(follower, `Preview, waiting for #${holder.number}`);
  expect(await replanned(overtaken, "c", lostPlan)).not.toBe(overtakenPlan);
  for (const pull of [queued, holder]) {
    await summary(pull, "No changes");
    await checks(pull, "success", "success");
  }
  for (const pull of pulls) await reconciled(it, e.repo, pull);
  await checks(unlocked, "success", "action_required");
  expect(greens).toContain(`planlock/apply ${holder.head}`);
  expect(greens).not.toContain(`planlock/apply ${unlocked.head}`);
  expect([answersOn(pulls), summaryOf(landed)]).toEqual([answers, mergedSummary]);

  expect(await command(idle, "author", "/apply")).toContain("It is kept.");
  await planlock(it, ["freeze", e.fullName, "--lift"]);
  expect(await command(idle, "author", `/apply --plan ${idlePlan}`)).toContain("Applied 1 stack");
  expect([first.entries(), second.entries()]).toEqual([1, 1]);
  expect(await repairedPulls(e)).toEqual([queued, unlocked, overtaken, landed, holder].map(({ number }) => number));
  await planlock(it, ["audit", "verify", e.fullName]);
}

describe("the embedded database", () => {
  const it = useInstallation({ database: "embedded", concurrency: 4, env: { PLANLOCK_LEASE_SECONDS: "5" } });

  test("an old backup is noticed and repaired, applies nothing twice, and keeps what is still true", async () => {
    const file = join(it.directory, "planlock.backup");
    await oldBackupIsRepaired(it, {
      backUp: () => planlock(it, ["backup", file]),
      async restore() {
        await planlock(it, ["restore", "--replace", file]);
        // The test's own connection leads to the file that has been replaced.
        it.database = await connect(it.databaseUrl);
        it.store = openStore(it.database, [Buffer.from(it.shared.PLANLOCK_KEY, "hex")], 30_000);
      },
    });
  });

  test("an unsaved state is kept when its result comes before the check, and the backup has the apply queued", async () => {
    const e = await newRepository(it);
    const gate = await createApplyGate("once");
    const pull = await e.open(e.stack("a", gate.code));
    await approved(pull);
    await end(it.workers);
    await queueApply(it, e, pull);
    const file = join(it.directory, "queued.backup");
    await planlock(it, ["backup", file]);
    await start(it.workers);
    await gate.entered();
    await end(it.servers);
    it.states.failWrites = true;
    gate.open();
    await planlock(it, ["restore", "--replace", file]);
    it.database = await connect(it.databaseUrl);
    it.store = openStore(it.database, [Buffer.from(it.shared.PLANLOCK_KEY, "hex")], 30_000);
    await until("the result is in the outbox", () => it.output().includes("A run's log stays in the outbox"));
    it.states.failWrites = false;
    await start(it.servers);

    await until("the unsaved state is on record", async () =>
      Object.values((await it.store.records.repoRecord(e.repo.id)).states).some(({ unsaved }) => unsaved?.kept),
    );
    expect(gate.entries()).toBe(1);
  });

  test("an apply whose start GitHub never showed is not started again after a restore", async () => {
    const e = await newRepository(it);
    const gate = await createApplyGate("once");
    const pull = await e.open(e.stack("a", gate.code));
    await approved(pull);
    await end(it.workers);
    const comment = await queueApply(it, e, pull);
    await reconciled(it, e.repo, pull);
    const file = join(it.directory, "unmarked.backup");
    await planlock(it, ["backup", file]);
    it.github.fault = ({ method, route }) => method === "PATCH" && route.includes("/comments/") && { status: 403 };
    await start(it.workers);
    await gate.entered();
    await end([...it.servers, ...it.workers], "SIGKILL");
    it.github.fault = undefined;
    gate.open();
    it.states.forceUnlock(`${e.repo.name}/a`);
    await rm(it.workers[0].env.PLANLOCK_DATA_DIR, { recursive: true });
    await planlock(it, ["restore", "--replace", file]);
    it.database = await connect(it.databaseUrl);
    it.store = openStore(it.database, [Buffer.from(it.shared.PLANLOCK_KEY, "hex")], 30_000);
    await start([...it.servers, ...it.workers]);

    expect(await answer(pull, comment)).toContain("began to apply before the database went back");
    expect(gate.entries()).toBe(1);
  });

  test("a crash resumes a queued apply, and a directory that was copied at that moment does not", async () => {
    const e = await newRepository(it);
    const gate = await createApplyGate("once");
    const [pull, erased] = [await e.open(e.stack("a", gate.code)), await e.open(e.stack("b", gate.code))];
    await Promise.all([pull, erased].map(approved));
    await end(it.workers);
    const [comment] = [await queueApply(it, e, pull), await queueApply(it, e, erased)];
    const copy = join(it.directory, "copy");
    await end(it.servers, "SIGKILL");
    await execa("cp", ["-R", it.databaseUrl.slice("file:".length), copy]);

    await start([...it.servers, ...it.workers]);
    await until("both applies have begun", () => gate.entries() === 2);
    await end([...it.servers, ...it.workers], "SIGKILL");
    await erased.deleteComment(erased.comments().find(({ body }) => body === summaryOf(erased)).id);
    gate.open();
    // Nothing else now stands in the way: no state was written, and no lock, worker or Redis remembers.
    for (const stack of ["a", "b"]) it.states.forceUnlock(`${e.repo.name}/${stack}`);
    await Promise.all([it.redis.flushall(), rm(it.workers[0].env.PLANLOCK_DATA_DIR, { recursive: true })]);
    it.servers[0].env.DATABASE_URL = `file:${copy}`;
    await start([...it.servers, ...it.workers]);

    expect(await answer(pull, comment)).toContain("It will not be run again");
    for (const each of [pull, erased]) await summary(each, "Its outcome is unknown");
    expect([gate.entries(), await repairedPulls(e)]).toEqual([2, [pull.number, erased.number]]);
  });
});

describe("PostgreSQL, with two servers", () => {
  const it = useInstallation({
    database: "own-postgres",
    servers: 2,
    concurrency: 4,
    env: { PLANLOCK_LEASE_SECONDS: "5" },
  });

  test("so is an old backup by pg_dump and psql", async () => {
    const file = join(it.directory, "planlock.sql");
    await oldBackupIsRepaired(it, {
      backUp: () => execa("pg_dump", ["--clean", "--file", file, it.databaseUrl]),
      restore: () => execa("psql", ["--single-transaction", "--set=ON_ERROR_STOP=1", "--file", file, it.databaseUrl]),
    });
  });

  test("a failover under running servers keeps the hold and the unsaved state of an apply that the standby lacks", async () => {
    const e = await newRepository(it);
    const gate = await createApplyGate("once");
    const pull = await e.open(e.stack("a", gate.code));
    await approved(pull);
    const [{ data_directory: data }] = await query(it.databaseUrl, "show data_directory");
    const standby = join(it.directory, "standby");
    await execa("pg_basebackup", ["--pgdata", standby, "--checkpoint=fast", "--no-sync", "--dbname", it.databaseUrl]);

    await pull.comment("author", "/apply");
    await gate.entered();
    await it.postgres.kill();
    await rm(data, { recursive: true });
    await Promise.all([execa("mv", [standby, data]), it.redis.flushall()]);
    await it.postgres.start();
    const rival = await e.open(e.stack("a", value("x", 1)));
    await summary(pull, "Its outcome is unknown");
    await summary(rival, `waiting for #${pull.number}`);

    it.states.failWrites = true;
    gate.open();
    const runId = /planlock errored-state (\w+)/.exec(await summary(rival, "planlock errored-state"))[1];
    it.states.failWrites = false;
    await planlock(it, ["errored-state", runId, join(it.directory, "errored.tfstate")]);
    expect([gate.entries(), await repairedPulls(e)]).toEqual([1, [pull.number]]);
  });

  test("rows that are put back with nothing restarted are noticed before the apply starts again", async () => {
    const e = await newRepository(it);
    const gate = await countedApply("once");
    const pull = await e.open(e.stack("a", gate.code));
    await approved(pull);
    const tables = (await tablesAfter(Infinity)).map(({ name }) => name);
    const forEach = (statement) => tables.map(statement).join(";");
    await end(it.workers);
    const comment = await queueApply(it, e, pull);
    const copy = forEach((name) => `create table old.${name} as table ${name}`);
    await query(it.databaseUrl, `begin isolation level repeatable read; create schema old; ${copy}; commit`);
    await start(it.workers);
    await answer(pull, comment);
    await reconciled(it, e.repo, pull);
    const [empty, fill] = [(name) => `delete from ${name}`, (name) => `insert into ${name} table old.${name}`];
    await query(
      it.databaseUrl,
      `lock table ${tables.join()}; ${forEach(empty)}; ${forEach(fill)}; drop schema old cascade`,
    );

    await reconciled(it, e.repo, pull);
    await summary(pull, "No changes");
    expect([gate.entries(), await repairedPulls(e)]).toEqual([1, [pull.number]]);
  });

  test("a current backup, moved to the embedded database, keeps everything and costs one request", async () => {
    const e = await newRepository(it);
    const [holder, planned] = [await e.open(e.stack("a", value("x", 1))), await e.open(e.stack("b", value("x", 1)))];
    await Promise.all([applied(holder), approved(planned)]);
    await reconciled(it, e.repo, holder);
    const [file, moved] = [join(it.directory, "planlock.backup"), `file:${join(it.directory, "moved")}`];
    await planlock(it, ["backup", file]);
    const refused = await it.cli(["restore", "--replace", file], { DATABASE_URL: it.databaseUrl });
    expect(refused).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("Stop every server") });
    await Promise.all([end(it.servers), planlock(it, ["restore", file], moved)]);
    const [shown, from] = [shownOn(e.repo, [holder]), it.github.traffic.length];
    it.servers[0].env.DATABASE_URL = moved;
    it.github.webhookUrls = it.github.webhookUrls.slice(0, 1);
    await it.servers[0].start();

    await holder.review("colleague", "APPROVED");
    expect(await command(planned, "author", `/apply --plan ${planIdOf(planned, "b")}`)).toContain("Applied 1 stack");
    const lists = it.github.traffic.slice(from).filter(({ path }) => path.startsWith(`/repos/${e.fullName}/`));
    expect(lists.filter(({ route, status }) => route.endsWith("/issues/comments") && status < 400).length).toBe(1);
    expect([shownOn(e.repo, [holder]), await repairedPulls(e)]).toEqual([shown, []]);
    await planlock(it, ["audit", "verify", e.fullName]);
  });
});
