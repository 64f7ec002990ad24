import { beforeAll, expect, test } from "vitest";
import { driftSubject } from "../../src/domain/subjects/subject.ts";
import { TOKEN_COPY_KEY } from "../../src/server/worker-tokens/redis-copy.ts";
import {
  applied,
  newRepository,
  merged,
  resource,
  until,
  useInstallation,
  value,
  writes,
} from "../support/scenario.ts";
import { allRows, blobIds } from "../support/stored.mjs";

const it = useInstallation();

// A server sweeps as it starts. It must not find a test's repository, whose requests would then include the sweep's.
beforeAll(async () => {
  await until("the first sweep has looked", () =>
    it.github.traffic.some(({ route }) => route === "/app/installations"),
  );
});

const issueWrites = () => writes(it).filter(({ route }) => /\/issues(\/\{issue_number\})?$/.test(route));

async function inventory(e, ...flags) {
  const { exitCode, stdout, stderr } = await it.cli(["inventory", e.fullName, "--json", ...flags]);
  expect(exitCode, stderr).toBe(0);
  return JSON.parse(stdout);
}

/** A schedule fires hourly at most, so its stored time is moved to three days ago while no server runs. */
async function missThreeDays(e) {
  await it.servers[0].end("SIGKILL");
  const [subject, agoMs] = [driftSubject(e.repo.id), 3 * 86_400_000];
  await it.store.records.transact(subject, ({ record, repoRecord }) => {
    const missed = structuredClone(record);
    for (const check of Object.values<any>(missed.checks)) check.nextAt = Date.now() - agoMs;
    return { record: missed, repoRecord, audit: [] };
  });
  await it.store.schedule.makeDue([subject], -agoMs);
  await it.servers[0].start();
}

test("a change made behind Planlock's back opens the drift issue, and repairing it closes the issue", async () => {
  const e = await newRepository(it);
  const app = (size) => e.stack("app", value("size", size), 'output "name" { value = "shop" }');
  await e.applyByHand(app("agreed-size"));
  const config = 'stacks:\n  - {path: app, drift: "0 6 1 1 *"}\n';
  await e.repo.commit("main", {
    ...app("agreed-size"),
    "broken/main.tf": `${e.backend("broken")}resource {`,
    "planlock.yml": config,
  });
  expect((await inventory(e, "--check")).stacks).toMatchObject([
    { id: "app", applied: null, drift: { verdict: { kind: "clean" } } },
    { id: "broken", drift: null },
  ]);
  expect(e.repo.issues()).toEqual([]);

  await e.applyByHand(app("hand-made-size"));
  it.github.fault = ({ method, route }) =>
    method === "POST" && route.endsWith("/issues") ? { status: 502, afterEffect: true } : undefined;
  await missThreeDays(e);
  const issue = await until("the issue is opened", () => e.repo.issues()[0]);
  expect(issue.title).toBe("Planlock: drift in 1 stack");
  expect(issue.body).toContain("| `app` | 0 | 1 | 0 | ⚠️ Drifted |");
  expect(issue.body).toContain("terraform_data.size");
  expect(issue.body).toContain("`/plan app`");
  expect(issue.body).not.toMatch(/agreed|hand-made/);
  expect(e.deployed("app")).toEqual({ size: "hand-made-size" });
  expect(await blobIds(it, "bundle")).toEqual([]);

  const pull = await e.open({ "README.md": "Repair the drift.\n" });
  await pull.comment("author", "/plan app");
  await until("the repair is planned", () => pull.checks()["planlock/apply"]?.conclusion === "action_required");
  expect(await blobIds(it, "bundle")).toHaveLength(1);
  await applied(pull);
  await until("the issue names the holder", () => issue.body.includes(`held by #${pull.number}`));
  expect(issue.closedAt).toBeUndefined();
  await merged(pull);
  await until("the issue is closed", () => issue.closedAt);
  expect(e.repo.issues()).toHaveLength(1);
  expect(issueWrites().map(({ method }) => method)).toEqual(["POST", "PATCH", "PATCH"]);
  const { stdout } = await it.cli(["inventory", e.fullName]);
  expect(stdout).toMatch(
    new RegExp(`app +\\| ${pull.head.slice(0, 7)} +\\| author in #2 \\| 20.*\\| clean, .*\\| name="shop"`),
  );
});

test("a stack that cannot be checked is unknown, in one issue that is found again after the database is lost", async () => {
  const e = await newRepository(it);
  e.repo.setHasIssues(false);
  await e.repo.commit("main", { "a/main.tf": `${e.backend("a")}resource {`, "planlock.yml": 'drift: "0 6 1 1 *"\n' });
  await until("the refusal is logged", () => it.output().includes("issues are turned off"));
  e.repo.setHasIssues(true);
  const seen = await inventory(e);
  expect(seen.issue.trouble).toContain("Turn them on");
  expect(seen.stacks).toMatchObject([{ id: "a", drift: { verdict: { kind: "unknown" } } }]);

  const forged = { id: 1, number: 2, author: "author", body: "<!-- planlock:drift -->\nMine.", title: "Mine" };
  await inventory(e, "--check");
  const issue = await until("the issue is opened", () => e.repo.issues()[0]);
  expect(issue.body).toMatch(/\| `a` \|.*Unknown[^]*`a\/main.tf:\d+`/);
  e.repo.issues().unshift({ ...issue, ...forged });

  const known = await inventory(e);
  await it.redis.flushall();
  expect(await inventory(e)).toEqual(known);

  await until("Redis has the worker's token again", () => it.redis.exists(TOKEN_COPY_KEY));
  await it.loseDatabase(() => (issue.closedAt = issue.createdAt));
  await e.repo.commit("main", { "notes.txt": "" });
  await until("the issue is reopened", () => issue.closedAt === undefined);
  await e.repo.commit("main", { "planlock.yml": "drift: false\n" });
  await until("the issue is closed", () => issue.closedAt);
  expect(e.repo.issues().map(({ body }) => body)).toEqual([
    forged.body,
    expect.stringContaining("No stack has a `drift` schedule"),
  ]);
});

test("a repository with no schedule costs a look at planlock.yml, until its inventory is asked for", async () => {
  it.github.misbehave(false);
  const e = await newRepository(it);
  const asked = () => it.github.traffic.filter(({ path }) => path.startsWith(`/repos/${e.fullName}`));
  await e.repo.commit("main", { ...e.stack("a", resource("x")), "planlock.yml": '# drift: "0 6 * * *"\n' });
  const turns = it.database.sql
    .selectFrom("schedule")
    .select(["due_at", "lease"])
    .where("subject", "like", `${e.repo.id}:%`);
  await until(
    "the reconciles are over",
    async () => asked().length > 0 && (await turns.execute()).every(({ due_at, lease }) => (due_at ?? lease) === null),
  );
  expect(new Set(asked().map(({ route }) => route))).toEqual(
    new Set(["", "/git/ref/{ref}", "/contents/{path}"].map((end) => `/repos/{owner}/{repo}${end}`)),
  );
  // Besides its name, only what the push announced stays, until it expires.
  await it.store.prune(Date.now());
  const { repositories: _byId, repository_names: _byName, ...tables } = await allRows(it.database);
  const isAboutIt = (row) =>
    new RegExp(`\\b${e.repo.id}\\b`).test([row.repository_id, row.subject, row.scope, row.name].join());
  const left = Object.values(tables).flat().filter(isAboutIt);
  expect(new Set(left.map(({ scope, expires_at }) => [scope, expires_at > 0].join()))).toEqual(
    new Set([`announced ${e.repo.id} branch:main,true`]),
  );

  expect((await inventory(e)).stacks).toMatchObject([{ id: "a", onDefaultBranch: true, applied: null, drift: null }]);
  const record = it.database.sql.selectFrom("records").select("ended_at").where("key", "=", `${e.repo.id}:branch`);
  expect(await record.execute()).toEqual([{ ended_at: expect.any(Number) }]);

  const frozen = await it.cli(["freeze", "--reason", "Outage", "--name", "db", "--stacks", "a,aa", e.fullName]);
  expect(frozen.stdout).toMatch(/db +\| a, aa +\|.*someone lifts it[^]*covers 1 stack: `a`/);
  expect([frozen.exitCode, frozen.stderr]).toEqual([1, expect.stringMatching(/`aa` matches no stack[^]*mean `a`/)]);
  expect((await it.cli(["freeze", e.fullName, "--lift"])).stderr).toContain("Still on: `db`.");
});
