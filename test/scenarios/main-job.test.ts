import { describe, expect, test } from "vitest";
import {
  answersTo,
  applied,
  approved,
  checks,
  command,
  createApplyGate,
  newRepository,
  everythingSent,
  merged,
  planIdOf,
  reconciled,
  everythingStored,
  replanned,
  resource,
  rowOf,
  stampOf,
  summary,
  summaryOf,
  until,
  useInstallation,
  value,
  writes,
} from "../support/scenario.ts";
import { blobIds } from "../support/stored.mjs";

const it = useInstallation();

describe.each(["tofu", "terraform"])("with %s", (binary) => {
  test("a pull request is planned, approved, applied and merged, and all of it is audited", async () => {
    const e = await newRepository(it, { "planlock.yml": `binary: ${binary}\n` });
    const outputs =
      'output "name" { value = "shop" }\noutput "password" {\n value = "CANARY_OUTPUT"\n sensitive = true\n}\n';
    const pull = await e.open(e.stack("a", value("x", "one"), outputs));
    await checks(pull, "success", "action_required");
    expect(rowOf(pull, "a")).toEqual(["1", "0", "0", "⏳ Needs approval"]);
    expect(summaryOf(pull)).toContain("| Stack | Add | Change | Destroy | Status |");
    expect(summaryOf(pull)).toContain("+ create  terraform_data.x");
    expect(summaryOf(pull)).toContain(`by ${binary} 1.`);
    await expect(pull.merge()).rejects.toThrow(/planlock\/apply/);

    await pull.review("reviewer", "APPROVED");
    await summary(pull, "**Next:** Comment `/apply`.");
    const planId = planIdOf(pull, "a");
    expect(await blobIds(it, "bundle")).toContain(planId);
    expect(await command(pull, "author", "/apply")).toContain(`Applied plan \`${planId}\`; recorded \`name\``);
    await checks(pull, "success", "success");
    expect(e.deployed("a")).toEqual({ x: "one" });
    expect(await merged(pull)).toContain("✅ Applied");

    expect(pull.comments().map(({ login, reactions }) => [login.endsWith("[bot]"), reactions])).toEqual([
      [true, []],
      [false, ["eyes"]],
      [true, []],
    ]);
    const audit = await e.audit();
    expect(audit.map(({ kind }) => kind)).toEqual([
      "planned",
      "approved",
      "hold-taken",
      "command-accepted",
      "apply-started",
      "applied",
      "hold-released",
    ]);
    expect(audit[4]).toMatchObject({ actor: "author", approvers: ["reviewer"], planId, head: pull.head });
    const recorded = JSON.parse((await it.cli(["outputs", e.fullName, "--json"])).stdout);
    expect(recorded).toMatchObject([{ id: "a", plan: planId }]);
    expect(recorded[0].outputs).toEqual({ name: { type: "string", value: "shop" } });
    expect(await blobIds(it, "bundle")).not.toContain(planId);
  });

  test("replacement by taint, replace_triggered_by and create_before_destroy is counted and listed", async () => {
    const e = await newRepository(it, { "planlock.yml": `binary: ${binary}\n` });
    const code = (version) => [
      value("source", version),
      resource("follower", "lifecycle {\n replace_triggered_by = [terraform_data.source]\n}"),
      resource("first", `triggers_replace = "${version}"\nlifecycle {\n create_before_destroy = true\n}`),
      resource("tainted"),
    ];
    await e.deploy(e.stack("a", ...code("v1")));
    const state = e.state("a");
    state.resources.find(({ name }) => name === "tainted").instances[0].status = "tainted";
    await fetch(e.address("a"), { method: "POST", body: JSON.stringify({ ...state, serial: state.serial + 1 }) });

    const pull = await e.open(e.stack("a", ...code("v2")));
    await checks(pull, "failure", "action_required");
    expect(rowOf(pull, "a")).toEqual(["3", "1", "3", "⛔ Over `max_destroy`"]);
    expect(summaryOf(pull)).toMatch(/- replace terraform_data\.first .*forced by triggers_replace/);
    expect(summaryOf(pull)).toMatch(/- replace terraform_data\.follower .*replace_triggered_by/);
    expect(summaryOf(pull)).toMatch(/- replace terraform_data\.tainted .*tainted/);
    expect(summaryOf(pull)).toMatch(/! update {2}terraform_data\.source .*changes input/);
  });
});

test("the apply check turns green only after the last changing stack", async () => {
  const e = await newRepository(it);
  const pull = await e.open({ ...e.stack("a", value("x", 1)), ...e.stack("b", value("x", 2)), ...e.stack("c") });
  const green = [];
  it.github.onCheck = (_, run) =>
    run.name === "planlock/apply" && run.conclusion === "success" && green.push(e.deployed("b"));
  await approved(pull);
  expect(rowOf(pull, "c")).toEqual(["0", "0", "0", "✅ No changes"]);
  expect(summaryOf(pull)).toContain("| **Total** | 2 | 0 | 0 |");

  expect(await command(pull, "author", "/apply a")).toContain("Applied 1 stack");
  await checks(pull, "success", "action_required");
  expect([e.deployed("a"), e.deployed("b"), green]).toEqual([{ x: 1 }, {}, []]);
  expect(await command(pull, "author", "/apply a")).toContain("nothing to apply");
  expect(await command(pull, "author", "/apply b")).toContain("Applied 1 stack");
  await checks(pull, "success", "success");
  expect(green).toEqual([{ x: 2 }]);
  expect(e.state("c")).toBeUndefined();
});

test("a pull request that touches no stack passes both checks and gets no comment", async () => {
  const e = await newRepository(it);
  const pull = await e.open({ "README.md": "# infra, better\n" });
  await checks(pull, "success", "success");
  await pull.merge();
  await reconciled(it, e.repo, pull);
  expect(pull.comments()).toEqual([]);
});

test("a failed plan shows no counts, a failed check and the reason; its details stay in the log", async () => {
  const e = await newRepository(it);
  const failing = 'locals {\n  text = "CANARY_DETAIL"\n}\n' + resource("x", "input = tonumber(local.text)");
  const pull = await e.open(e.stack("a", failing));
  await checks(pull, "failure", "failure");
  expect(rowOf(pull, "a")).toEqual(["–", "–", "–", "❌ Plan failed"]);
  expect(summaryOf(pull)).toContain("`a/main.tf:13`: Invalid function argument");
  expect(pull.checks()["planlock/plan"].summary).toContain("Invalid function argument");
  expect(await command(pull, "author", "/apply")).toContain("The plan failed");

  const [, runId] = /planlock logs (\w+)/.exec(summaryOf(pull));
  expect((await it.cli(["logs", runId])).stdout).toContain("CANARY_DETAIL");
  expect(await blobIds(it, "log")).toContain(runId);
  expect(everythingSent(it) + it.output() + (await everythingStored(it))).not.toContain("CANARY_DETAIL");
  const stranger = await it.cli(["logs", runId], { PLANLOCK_KEY: "0".repeat(64) });
  expect([stranger.exitCode, stranger.stdout, stranger.stderr]).toEqual([
    1,
    "",
    expect.stringContaining("PLANLOCK_KEY"),
  ]);
});

test("a canary in an attribute that is not marked sensitive reaches neither GitHub, the logs, the database nor Redis in clear", async () => {
  const e = await newRepository(it);
  const code = (canary) => [
    resource("x", `input = { ${canary}_KEY = "${canary}" }`),
    `output "o" { value = "${canary}" }\n`,
  ];
  await e.deploy(e.stack("a", ...code("CANARY_OLD")));
  const pull = await e.open(e.stack("a", ...code("CANARY_NEW")));
  await applied(pull);
  expect(summaryOf(pull)).toMatch(/terraform_data\.x .*changes input/);
  const stored = await everythingStored(it);
  expect(stored).toContain("fingerprint");
  expect(everythingSent(it) + it.output() + stored).not.toContain("CANARY");
});

test("the same webhook twice gives one run and one answer, and a pass with nothing new writes nothing", async () => {
  const e = await newRepository(it);
  const applyGate = await createApplyGate("once");
  applyGate.open();
  it.github.delivery = () => "twice";
  const pull = await e.open(e.stack("a", applyGate.code));
  await approved(pull);
  const comment = await pull.comment("author", "/apply");
  await checks(pull, "success", "success");
  await reconciled(it, e.repo, pull);
  expect(applyGate.entries()).toBe(1);
  expect(answersTo(pull, comment)).toHaveLength(1);
  expect(pull.comments()).toHaveLength(3);
  expect((await e.audit()).filter(({ kind }) => kind === "planned")).toHaveLength(1);

  const stamp = () => stampOf(it, `${e.repo.id}:pull:${pull.number}`);
  const before = [writes(it).length, await stamp()];
  expect(before[1]).toBeDefined();
  const reads = it.github.traffic.length;
  await reconciled(it, e.repo, pull);
  expect(it.github.traffic.length).toBeGreaterThan(reads);
  expect([writes(it).length, await stamp()]).toEqual(before);
});

test("a change to a module three calls deep plans its stacks and no other", async () => {
  const e = await newRepository(it);
  const call = (source) => `module "next" {\n  source = "${source}"\n}\n`;
  await e.deploy({
    ...e.stack("a", call("../modules/one")),
    ...e.stack("b", value("x", 1)),
    "modules/one/main.tf": call("../two"),
    "modules/two/main.tf": call("../three"),
    "modules/three/main.tf": value("deep", "v1"),
  });
  const pull = await e.open({ "modules/three/main.tf": value("deep", "v2") });
  await checks(pull, "success", "action_required");
  expect([rowOf(pull, "a")?.slice(0, 3), rowOf(pull, "b")]).toEqual([["0", "1", "0"], undefined]);
  expect(summaryOf(pull)).toMatch(/Affected because .*`modules\/three\/main\.tf`/);
});

test("a plan saved by one worker is applied by another, with the values fixed at plan time", async () => {
  const e = await newRepository(it);
  const pull = await e.open(
    e.stack("a", resource("when", "input = plantimestamp()"), resource("where", "input = path.cwd")),
  );
  await approved(pull);
  const plannedBy = Date.now();
  await it.workers[0].end();
  await until("a later second", () => Date.now() > plannedBy + 1000);
  await it.addWorker();
  expect(await command(pull, "author", "/apply")).toContain("Applied 1 stack");
  expect(Date.parse(e.deployed("a").when)).toBeLessThanOrEqual(plannedBy);
  expect(e.deployed("a").where).toMatch(/\/a$/);
  expect((await e.audit()).filter(({ kind }) => kind === "planned")).toHaveLength(1);
});

test("a plan is made again when plan_ttl passes, and its approval survives as it is identical", async () => {
  const e = await newRepository(it, { "planlock.yml": "plan_ttl: 5s\n" });
  const pull = await e.open(e.stack("a", value("x", 1)));
  await approved(pull);
  await replanned(pull, "a", await replanned(pull, "a", undefined));
  await summary(pull, "Ready to apply");

  // With a longer life, the plan cannot expire again before its apply starts, however busy the machine is.
  it.github.misbehave(false);
  await e.repo.commit("main", { "planlock.yml": "plan_ttl: 1h\n" });
  await reconciled(it, e.repo, pull);
  await checks(pull, "success", "action_required");
  expect(await command(pull, "author", "/apply")).toContain("Applied 1 stack");
  expect(pull.reviews()).toHaveLength(1);
});
