import { createHash } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import {
  answer,
  applied,
  approved,
  checks,
  command,
  createApplyGate,
  newRepository,
  everythingSent,
  everythingStored,
  planGate,
  reconciled,
  resource,
  rowOf,
  summary,
  summaryOf,
  useInstallation,
  value,
} from "../support/scenario.ts";

const SECRETS = { reader: "canary/Reader+secret=1", writer: "canary/Writer+secret=2", password: "canary-Password-3" };
const OWN = "canary-of-the-workers-own";

const directory = mkdtempSync(join(tmpdir(), "planlock-secrets-"));
const passwordFile = join(directory, "password");
writeFileSync(passwordFile, `${SECRETS.password}\n`, { mode: 0o600 });
afterAll(() => rmSync(directory, { recursive: true }));

const it = useInstallation({
  env: { READER: SECRETS.reader, WRITER: SECRETS.writer, OWN },
  operator: {
    repos: [
      { match: "acme/infra-*", max_destroy_ceiling: 1, min_approvals: 1, modules: ["acme/modules"] },
      { match: "acme/typo", modules: ["acme/modulez", "acme/modules"] },
      { match: "acme/infra-strict", pr_may_set: [] },
    ],
    secrets: {
      reader: { ref: "env:READER", repos: ["acme/infra-*"], phases: ["plan"] },
      writer: { ref: "env:WRITER", repos: ["acme/infra-*"], phases: ["apply"], stacks: ["live/**"] },
      password: { ref: `file:${passwordFile}`, repos: ["acme/infra-*"] },
      foreign: { ref: "env:WRITER", repos: ["acme/payments"] },
      unset: { ref: "env:NOWHERE", repos: ["acme/infra-*"] },
    },
  },
});

beforeAll(async () => {
  for (const name of ["modules", "modules-secret"]) {
    await it.github.createRepository({ owner: "acme", name, files: { "thing/main.tf": value("shared", name) } });
  }
});

function forms(secret) {
  return [secret, Buffer.from(secret).toString("base64").replace(/=+$/, ""), encodeURIComponent(secret)];
}

function processArguments() {
  const read = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8");
    } catch {
      return "";
    }
  };
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .map(read)
    .join("\n");
}

test("canaries reach neither GitHub, process logs, process arguments, the database nor Redis, and no secret reaches a run's log", async () => {
  const settings = "plan_env: {CLOUD_KEY: reader}\napply_env: {CLOUD_KEY: writer}\nsecret_vars: {password: password}\n";
  const e = await newRepository(it, { "planlock.yml": settings });
  const [gate, applyGate] = [await planGate(), await createApplyGate("slow")];
  const declared = 'variable "password" {\n  sensitive = true\n}\n';
  const shout = "echo key $CLOUD_KEY own $OWN.; printf %s $CLOUD_KEY | base64";
  const working = [
    declared,
    'variable "pin" {\n  default = "canary-sensitive-variable"\n  sensitive = true\n}\n',
    gate.code,
    applyGate.code,
    resource("secret", "input = [var.password, var.pin]"),
    resource("plain", `input = "canary-plain-attribute"\nprovisioner "local-exec" {\n  command = "${shout}"\n}`),
    'output "hidden" {\n  value = "canary-sensitive-output"\n  sensitive = true\n}\n',
    'output "leaked" {\n  value = nonsensitive(var.password)\n}\n',
  ];
  const failing = [
    declared,
    resource("x", 'input = tonumber("canary-in-an-error ${urlencode(nonsensitive(var.password))}")'),
  ];
  const pull = await e.open({ ...e.stack("live/app", ...working), ...e.stack("live/broken", ...failing) });

  let seenInArguments = "";
  const sampler = setInterval(() => (seenInArguments += processArguments()), 100);
  await gate.reached();
  seenInArguments += processArguments();
  gate.open();
  await checks(pull, "failure", "failure");
  await pull.review("reviewer", "APPROVED");
  const comment = await pull.comment("author", "/apply live/app");
  await applyGate.entered();
  seenInArguments += processArguments();
  applyGate.open();
  expect(await answer(pull, comment)).toContain("Applied 1 stack");
  clearInterval(sampler);
  expect(e.deployed("live/app").secret).toEqual([SECRETS.password, "canary-sensitive-variable"]);

  const tokens = it.github.traffic.flatMap(({ responseBody }) => responseBody?.token ?? []);
  const secrets = [...Object.values(SECRETS).flatMap(forms), OWN, it.shared.PLANLOCK_KEY, ...tokens];
  const values = ["sensitive-variable", "sensitive-output", "in-an-error"].map((name) => `canary-${name}`);
  const places = {
    github: everythingSent(it),
    logs: it.output(),
    arguments: seenInArguments,
    stored: await everythingStored(it),
  };
  expect([
    places.arguments.includes("-detailed-exitcode"),
    places.stored.includes("fingerprint"),
    tokens.length > 2,
  ]).toEqual([true, true, true]);
  for (const [place, text] of Object.entries(places)) {
    expect({
      place,
      found: [...secrets, ...values, "canary-plain-attribute"].filter((canary) => text.includes(canary)),
    }).toEqual({ place, found: [] });
  }

  const stored = await it.database.sql.selectFrom("blobs").select("id").where("kind", "=", "log").execute();
  const runIds = stored.map(({ id }) => id);
  const logs = (await Promise.all(runIds.map((id) => it.cli(["logs", id])))).map(({ stdout }) => stdout).join("\n");
  expect(logs).toContain("canary-in-an-error");
  expect(logs).toMatch(/key \S+.* own \./);
  expect([...secrets, "canary-sensitive-output"].filter((secret) => logs.includes(secret))).toEqual([]);
  expect((await it.cli(["outputs", e.fullName, "--json"])).stdout).not.toMatch(/canary/);
});

test("a plan gets the plan's credentials, and only the apply gets the apply's", async () => {
  const e = await newRepository(it, {
    "planlock.yml": "plan_env: {CLOUD_KEY: reader}\napply_env: {CLOUD_KEY: writer}\n",
  });
  const digest = createHash("sha256").update(SECRETS.writer).digest("hex");
  const atApply = resource(
    "applied",
    `provisioner "local-exec" {\n  command = "printf %s $CLOUD_KEY | sha256sum | grep ${digest}"\n}`,
  );
  const has = (text) => `strcontains(file("/proc/self/environ"), "${text}")`;
  const atPlan = resource("planned", `count = ${has("Reader+")} && !${has("Writer+")} ? 2 : 0`);
  const pull = await e.open(e.stack("live/app", atPlan, atApply));
  await applied(pull);
  expect(rowOf(pull, "live/app")[0]).toBe("3");
});

test("a repository reaches no secret that it was not given, and a missing one fails the run by name", async () => {
  const e = await newRepository(it);
  const wanted = { a: "env: {X: foreign}", b: "env: {X: nonesuch}", c: "plan_env: {X: writer}", d: "env: {X: unset}" };
  const config = `stacks:\n${Object.entries(wanted)
    .map(([path, keys]) => `  - path: live/${path}\n    ${keys}\n`)
    .join("")}`;
  const gate = await planGate();
  const late = {
    "planlock.yml": `${config}  - {path: late, apply_env: {X: reader}}\n`,
    ...e.stack("late", value("x", 1)),
  };
  const pull = await e.open(
    Object.assign(late, ...Object.keys(wanted).map((name) => e.stack(`live/${name}`, gate.code))),
  );
  await checks(pull, "failure", "failure");
  for (const name of ["foreign", "nonesuch", "writer", "unset"]) expect(summaryOf(pull)).toContain(`\`${name}\``);
  expect(summaryOf(pull)).toContain("5 stacks blocked");
  expect(summaryOf(pull)).toContain("No secret named `reader` is granted to the apply of `late`");
  expect(gate.arrivals()).toBe(0);
});

test("an output that held a secret is not passed downstream after the secret is rotated", async () => {
  const config = `stacks:
  - {path: up, secret_vars: {password: password}}
  - {path: down, inputs: {taken: {from: up, output: leaked}}}\n`;
  const e = await newRepository(it, { "planlock.yml": config.split("\n", 2).join("\n") });
  const leak = 'variable "password" {}\noutput "leaked" {\n  value = [var.password, 12345678901234567890123]\n}\n';
  const upstream = await e.open(e.stack("up", leak));
  await approved(upstream);
  writeFileSync(passwordFile, "rotated-meanwhile");
  onTestFinished(() => writeFileSync(passwordFile, SECRETS.password));
  expect(await command(upstream, "author", "/apply")).toContain("Applied 1 stack");
  await upstream.merge();
  const pull = await e.open({
    "planlock.yml": config,
    ...e.stack("down", 'variable "taken" {}\n', resource("x", "for_each = toset([var.taken[0]])")),
  });
  await checks(pull, "failure", "failure");
  expect(summaryOf(pull)).toMatch(/`leaked`.*sensitive/);
  expect(everythingSent(it) + (await everythingStored(it))).not.toContain(SECRETS.password);
});

test("credentials in backend settings are refused, without being repeated", async () => {
  const e = await newRepository(it);
  const pull = await e.open({
    "planlock.yml": "backend: {password: canary-backend}\n",
    ...e.stack("a", value("x", 1)),
  });
  await checks(pull, "failure", "failure");
  expect(summaryOf(pull)).toMatch(/planlock\.yml:1.*`env`/);
  expect(everythingSent(it)).not.toContain("canary-backend");
});

test("the operator's ceiling and minimum bound the default branch's own rules", async () => {
  const e = await newRepository(it, { "planlock.yml": "max_destroy: 100\napprovals: 0\n" });
  await e.deploy(e.stack("a", value("x", 1), value("y", 1)));
  const pull = await e.open(e.stack("a"));
  await checks(pull, "failure", "action_required");
  const refusal = await command(pull, "author", "/apply");
  expect(refusal).toContain("`max_destroy` is 1");
  expect(refusal).toContain("0 of 1 approval");
});

test("pr_may_set decides which of a pull request's own settings count", async () => {
  const counts = [];
  for (const name of ["infra-lenient", "infra-strict"]) {
    const e = await newRepository(it, {}, name);
    await e.repo.commit("main", e.stack("a", 'variable "n" {\n  default = 1\n}\n', resource("x", "count = var.n")));
    const pull = await e.open({ "planlock.yml": "vars: {n: 3}\n", "a/notes.tf": "# more\n" });
    await checks(pull, "success", "action_required");
    counts.push(rowOf(pull, "a")[0]);
  }
  expect(counts).toEqual(["3", "1"]);
});

test("a repository that is not on the list is never touched", async () => {
  const e = await newRepository(it, {}, "website");
  const pull = await e.open(e.stack("a", value("x", 1)));
  await pull.comment("author", "/plan");
  await reconciled(it, e.repo, pull);
  expect(it.github.traffic.filter(({ path }) => path.includes("/website"))).toEqual([]);
  expect(it.servers[0].output).toMatch(/acme\/website.*does not list/);
});

test("modules come from the listed private repositories, and from no other", async () => {
  const e = await newRepository(it, {}, "typo");
  const call = (name) => `module "m" {\n  source = "git::${it.github.url}/acme/${name}.git//thing?ref=main"\n}\n`;
  const pull = await e.open(e.stack("a", call("modules")));
  await applied(pull);
  expect(e.deployed("a")).toEqual({ shared: "modules" });
  expect([...new Set(it.servers[0].output.match(/(?<=modules` lists )[\w/]+/g))]).toEqual(["acme/modulez"]);
  const unlisted = await e.open(e.stack("b", call("modules-secret")));
  await checks(unlisted, "failure", "failure");
  expect(summaryOf(unlisted)).toContain("`repos[].modules`");
  const refusals = it.github.violations.splice(0);
  expect(refusals.filter((refusal) => !refusal.includes("one repository that does not exist"))).toEqual([]);
});

test("an existing stack gets a new secret variable in the two steps that the remedy gives", async () => {
  const e = await newRepository(it, { "planlock.yml": "version: 1\n" });
  await e.repo.commit("main", e.stack("a", value("x", 1)));
  const entry = { "planlock.yml": "secret_vars: {password: password}\n" };
  const pull = await e.open({ ...entry, ...e.stack("a", 'variable "password" {}\n', value("x", 1)) });
  await summary(pull, /`secret_vars` from the default branch, so merge that entry first/);
  const first = await e.open(entry);
  await checks(first, "success", "success");
  await first.merge();
  await checks(pull, "success", "action_required");
});

test("plans and applies go to their pools, and a pool with no worker is reported", async () => {
  const e = await newRepository(it, { "planlock.yml": "pool: {plan: readers, apply: writers}\n" });
  const pull = await e.open(e.stack("a", value("x", 1)));
  expect(await summary(pull, "the pool `readers`, which has no worker")).toContain("`planlock worker --pool readers`");
  await checks(pull, "pending", "pending");
  const reader = await it.addWorker({}, ["--pool", "readers"]);
  await approved(pull);
  const comment = await pull.comment("author", "/apply");
  await summary(pull, "the pool `writers`, which has no worker");
  const writer = await it.addWorker({}, ["--pool", "writers"]);
  expect(await answer(pull, comment)).toContain("Applied 1 stack");
  expect([reader, writer].map(({ output }) => output.match(/(?<="job":")\w+/g))).toEqual([["plan"], ["apply"]]);
  await summary(pull, /^(?![^]*no worker)/);
});
