import { expect, test } from "vitest";
import { atRest, byRoute, requestsOf, shownOn, swept } from "../support/requests.mjs";
import {
  applied,
  approved,
  checks,
  conclusions,
  newRepository,
  planGate,
  planIdOf,
  replanned,
  summary,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

/** A busy machine must not make a merge's discovery late, except where a test means it to be. */
const ENV = { PLANLOCK_SWEEP_SECONDS: "3600", PLANLOCK_MERGE_WAIT_SECONDS: "600" };
const it = useInstallation({ misbehaves: false, env: ENV });

const MODULE = { "modules/m/main.tf": value("m", 1) };
const CALL = 'module "m" {\n  source = "../modules/m"\n}\n';

/** Green, since nothing calls the module that it changes. */
async function greenPull(e, options = {}) {
  const pull = await e.open({ "modules/m/main.tf": value("m", 2) }, options);
  await checks(pull, "success", "success");
  await atRest(it);
  return pull;
}

function mentions(requests, { number, head }) {
  return requests.filter(({ path }) => new RegExp(`/(pulls|issues)/${number}\\b|${head}`).test(path));
}

test("a merge costs what it touches, and the others are neither read nor written to", async () => {
  const e = await newRepository(it, { ...MODULE, "modules/other/main.tf": value("o", 1) });
  const user = await e.open(e.stack("user", CALL));
  const planned = await e.open(e.stack("planned", value("x", 1)));
  const green = await e.open({ "modules/other/main.tf": value("o", 2) });
  const first = await e.open(e.stack("first", value("x", 1)));
  const second = await e.open({ "modules/m/main.tf": value("m", 2) });
  await applied(first);
  await atRest(it);
  const shown = shownOn(e.repo, [planned, green]);

  const none = await requestsOf(it, () => first.merge());
  expect([user, planned, green, second].flatMap((pull) => mentions(none, pull))).toEqual([]);
  expect(none.length, byRoute(none).join("\n")).toBeLessThanOrEqual(20);

  const earlier = planIdOf(user, "user");
  const one = await requestsOf(it, () => second.merge());
  await replanned(user, "user", earlier);
  expect([planned, green].flatMap((pull) => mentions(one, pull))).toEqual([]);
  expect(one.length, byRoute(one).join("\n")).toBeLessThanOrEqual(35);

  expect(shownOn(e.repo, [planned, green])).toEqual(shown);
  await applied(planned);
  expect(e.deployed("planned")).toEqual({ x: 1 });
});

test("approved pull requests under a required check stay within a merge's budget, whether or not they keep the approval", async () => {
  const e = await newRepository(it, { ...MODULE, CODEOWNERS: "* @acme/sre\n" });
  it.github.setTeam("acme/sre", ["reviewer"]);
  e.repo.protect("main", { classic: { checks: [{ name: "lint" }] }, reviewRulesets: [{ codeOwners: true }] });
  const pulls = [];
  for (const name of ["u0", "u1", "u2"]) {
    const pull = await e.open(e.stack(name, CALL));
    await pull.report({ kind: "run", name: "lint", state: "success", by: { id: 7, slug: "ci" } });
    await approved(pull);
    await summary(pull, "ready to apply");
    pulls.push(pull);
  }
  for (const [module, shown, rulesRead] of [
    [`${value("m", 1)}# the same plan\n`, "ready to apply", 1],
    [value("m", 2), "awaiting approval", 0],
  ]) {
    await atRest(it);
    const earlier = pulls.map((pull, index) => planIdOf(pull, `u${index}`));
    const requests = await requestsOf(it, async () => {
      await e.repo.commit("main", { "modules/m/main.tf": module });
      for (const [index, pull] of pulls.entries()) await replanned(pull, `u${index}`, earlier[index]);
    });
    for (const pull of pulls) await summary(pull, shown);
    expect(requests.length, byRoute(requests).join("\n")).toBeLessThanOrEqual(20 + 15 * pulls.length);
    expect(requests.filter(({ route }) => route.includes("/rules/"))).toHaveLength(rulesRead);
    expect(requests.filter(({ route }) => /statuses$|graphql|memberships/.test(route))).toEqual([]);
  }
});

test("a merge whose webhook was lost still counts when the next one comes", async () => {
  const e = await newRepository(it, MODULE);
  const pull = await greenPull(e);
  it.github.delivery = () => "drop";
  await e.repo.commit("main", e.stack("user", CALL));
  it.github.delivery = () => "twice";
  await e.repo.commit("main", { "notes.txt": "" });
  await checks(pull, "success", "action_required");
});

test("the sweep finds a lost merge, and wakes only the pull request that it bears on", async () => {
  const e = await newRepository(it, MODULE);
  const other = await e.open({ "notes.txt": "" });
  const pull = await greenPull(e);
  await swept(it);
  const requests = await requestsOf(it, async () => {
    it.github.delivery = () => "drop";
    await e.repo.commit("main", e.stack("user", CALL));
    await swept(it);
  });
  expect([conclusions(pull.checks()), mentions(requests, other)]).toEqual([["success", "action_required"], []]);
});

test("a pull request onto another branch follows that branch's stacks, and the default branch's rules", async () => {
  const e = await newRepository(it, MODULE);
  await e.repo.commit("release", { "notes.txt": "" });
  const pull = await greenPull(e, { base: "release" });
  const unrelated = await requestsOf(it, async () => {
    await e.repo.commit("release", { "more.txt": "" });
    await e.repo.commit("main", { "other.txt": "" });
  });
  expect(mentions(unrelated, pull)).toEqual([]);
  await e.repo.commit("release", e.stack("user", CALL));
  await until("the green check goes", () => conclusions(pull.checks())[1] !== "success");
  await atRest(it);
  await e.repo.commit("main", { "planlock.yml": "max_destroy: many\n" });
  await checks(pull, "failure", "failure");
});

test("with no worker, a merge that changes a green pull request's files takes its check at once", async () => {
  const e = await newRepository(it, MODULE);
  const pull = await greenPull(e);
  it.workers[0].signal("SIGSTOP");
  try {
    await e.repo.commit("main", { "modules/m/main.tf": value("m", 3) });
    await until("the green check goes", () => conclusions(pull.checks())[1] === "pending");
  } finally {
    it.workers[0].signal("SIGCONT");
  }
  await checks(pull, "failure", "failure");
});

test("a pull request with a conflict is left alone until a merge touches its files", async () => {
  const e = await newRepository(it, MODULE);
  const pull = await greenPull(e);
  await e.repo.commit("main", { "modules/m/main.tf": value("m", 3) });
  await checks(pull, "failure", "failure");
  expect(mentions(await requestsOf(it, () => e.repo.commit("main", e.stack("other"))), pull)).toEqual([]);
  await e.repo.commit("main", MODULE);
  await checks(pull, "success", "success");
});

test("a merge is looked at while plans fill every slot", async () => {
  const e = await newRepository(it, MODULE);
  const other = await e.open({ "notes.txt": "" });
  const pull = await greenPull(e);
  const gate = await planGate();
  const busy = await e.open({ ...e.stack("y", gate.code), ...e.stack("z", gate.code) });
  await gate.reached(2);
  const from = it.github.traffic.length;
  await e.repo.commit("main", e.stack("user", CALL));
  await until("the green check goes", () => conclusions(pull.checks())[1] === "pending", 20_000);
  gate.open();
  await Promise.all([checks(pull, "success", "action_required"), checks(busy, "success", "success")]);
  expect(mentions(it.github.traffic.slice(from), other)).toEqual([]);
});

test.each([
  ["every read", () => true],
  ["git alone", ({ route }) => route === "git"],
])("a green check does not wait for a merge that %s has yet to show", async (_, lags) => {
  const e = await newRepository(it, MODULE);
  const pull = await greenPull(e);
  it.github.lag = (request) => (lags(request) ? 120_000 : 0);
  await e.repo.commit("main", e.stack("user", CALL));
  await until("the green check goes", () => conclusions(pull.checks())[1] === "pending", 12_000);
  it.github.lag = undefined;
  await checks(pull, "success", "action_required");
});

test("an idle sweep visits a few repositories, and the others in their turn", async () => {
  const all = [];
  while (all.length < 30) all.push(await newRepository(it));
  await requestsOf(it, () => swept(it));
  const visited = async () =>
    (await requestsOf(it, () => swept(it))).flatMap(({ path }) => /^\/repos\/(.+)\/pulls$/.exec(path)?.[1] ?? []);
  const [first, second] = [await visited(), await visited()];
  expect([first.length, second.length, new Set([...first, ...second]).size]).toEqual([25, 25, 30]);

  // Its turn is the furthest off, so only the list of repositories can show the change.
  const last = second.at(-1);
  it.github.delivery = () => "hold";
  const pull = await all.find(({ fullName }) => fullName === last).open({ "notes.txt": "" });
  await swept(it);
  await checks(pull, "success", "success");
  await it.github.releaseWebhooks();
  expect(await visited()).toContain(last);

  // The list shows nothing of a review, and only its failed delivery names the repository.
  it.github.delivery = () => "drop";
  await pull.review("reviewer", "APPROVED");
  const sweeps = [await visited(), await visited(), await visited()];
  expect(sweeps.map((names) => names.includes(last))).toEqual([true, true, false]);

  // Nor does it show a retarget, and one that GitHub never sent leaves no failed delivery.
  it.github.delivery = () => "twice";
  const { repo } = all.find(({ fullName }) => fullName === last);
  await repo.commit("release", { "other.txt": "" });
  await visited();
  await visited();
  await until("its turn is the furthest off", async () => (await visited()).slice(-5).includes(last));
  it.github.delivery = () => "hold";
  await pull.retarget("release");
  expect((await visited()).indexOf(last)).toBe(25);
  const record = await it.store.records.record({ kind: "pull", repositoryId: repo.id, number: pull.number });
  expect(record.revision.baseRef).toBe("release");
  await it.github.releaseWebhooks();
});

test.each([
  ["no worker looks at the merge", (on) => it.workers[0].signal(on ? "SIGSTOP" : "SIGCONT"), "pending"],
  [
    "GitHub does not give the tip",
    (on) => (it.github.fault = ({ route }) => on && /git\/ref/.test(route) && { status: 502 }),
    // The webhook names the commit, which is enough to clear the other pull request.
    "success",
  ],
])("a green check goes when the wait is over and %s", async (_, trouble, otherPlan) => {
  const [server] = it.servers;
  if (server.env.PLANLOCK_MERGE_WAIT_SECONDS !== "1") {
    server.env.PLANLOCK_MERGE_WAIT_SECONDS = "1";
    await server.end();
    await server.start();
  }
  const e = await newRepository(it, MODULE);
  const planned = await e.open(e.stack("a", value("x", 1)));
  const pull = await greenPull(e);
  trouble(true);
  try {
    await e.repo.commit("main", e.stack("user", CALL));
    await until("the green check goes", () => conclusions(pull.checks())[1] === "pending", 20_000);
    await checks(planned, otherPlan, otherPlan === "pending" ? "pending" : "action_required", 30_000);
  } finally {
    trouble(false);
  }
  await checks(pull, "success", "action_required");
});
