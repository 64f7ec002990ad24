import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { operatorAt } from "../support/operator.mjs";
import {
  answer,
  approved,
  checks,
  command,
  newRepository,
  everythingSent,
  merged,
  resource,
} from "../support/scenario.ts";
import { statuses, summary, useInstallation, value } from "../support/scenario.ts";

const health = { status: 503, asked: [] };
const service = createServer((request, response) => {
  health.asked.push(request.url);
  response.writeHead(health.status).end();
});
await once(service.listen(0, "127.0.0.1"), "listening");
afterAll(() => service.close());
const host = `127.0.0.1:${service.address().port}`;

const it = useInstallation({
  database: "postgres",
  env: { PLANLOCK_LEASE_SECONDS: "6" },
  operator: { probe_hosts: [host] },
});

test("three targets go out in two waves, through a failing probe, a restart and a freeze, and are rolled back", async () => {
  const e = await newRepository(it);
  e.repo.setRole("owner", "admin");
  const web = (version) => ({
    "web/main.tf": `terraform {\n  backend "http" {}\n}\nvariable "name" {}\n${value("release", version)}
output "health_url" {\n  value = "http://${host}/private-\${var.name}"\n}\n`,
  });
  await e.repo.commit("main", {
    ...web("v1"),
    "planlock.yml": `
stacks:
  - path: web
    targets: [{name: eu, labels: {ring: first}}, {name: us, labels: {ring: second}}, {name: za, labels: {ring: second}}]
    backend: {address: "${e.address("NAME").replace("NAME", "{target}")}"}
    vars: {name: "{target}"}
    waves: [{name: canary, match: {ring: first}, bake: 10s}, {name: rest, manual: true}]
    probes: [{url: "{output.health_url}", retries: 1, interval: 1s}]
`,
  });
  const releases = () => ["eu", "us", "za"].map((target) => e.deployed(target).release);
  const pull = await e.open(web("v2"));
  await approved(pull);
  expect(await command(pull, "author", "/apply")).toMatch(/Applied 1 of 3[^]*`web@eu`, where a probe is failing/);
  await checks(pull, "success", "failure");
  expect(await summary(pull, "failed a probe")).toContain("`{output.health_url}` failed in 2 attempts");

  health.status = 200;
  const apply = await pull.comment("author", "/apply");
  await summary(pull, "baking until");
  await it.servers[0].end("SIGKILL");
  await it.servers[0].start();
  await summary(pull, "A wave is waiting for a person");
  // Two failed attempts, the pass that starts the bake, and the one that ends it, which a restart may repeat.
  expect([health.asked.slice(0, 4), releases()]).toEqual([Array(4).fill("/private-eu"), ["v2", undefined, undefined]]);

  const operator = await operatorAt(it, e.repo);
  const frozen = await operator.cli(["freeze", "--reason", "Ask @oncall", "--for", "2h", "--json"]);
  expect(JSON.parse(frozen.stdout)).toMatchObject([{ name: "incident", stacks: [] }]);
  expect(await command(pull, "author", "/promote")).toMatch(/Refused[^]*`incident` stops applies until 2\d+-.* UTC/);
  expect(await command(pull, "owner", "/override-freeze This is the fix")).toContain("Accepted");
  expect(await command(pull, "author", "/promote")).toContain("Going on with `web@us`, `web@za`");
  expect(await answer(pull, apply)).toContain("Applied 2 stacks");
  await checks(pull, "success", "success");
  expect(releases()).toEqual(["v2", "v2", "v2"]);
  await merged(pull);
  await operator.cli(["evidence", "web@us", "--out", join(it.directory, "evidence")]);
  expect(JSON.parse(await readFile(join(it.directory, "evidence/apply.json"), "utf8"))).toMatchObject({
    overrides: expect.arrayContaining([expect.objectContaining({ by: "owner", detail: "incident: This is the fix" })]),
    probes: [{ results: [{ url: "{output.health_url}", passed: true }] }],
  });

  const { pull: back, stdout } = await operator.rollback("web@eu");
  expect(stdout).toMatch(/web@us[^]*web@za/);
  await summary(back, "Planlock: Frozen");
  await operator.cli(["freeze", "--lift"]);
  await summary(back, "3 stacks awaiting approval");
  await approved(back);
  await back.comment("author", "/apply");
  await summary(back, "A wave is waiting for a person");
  await back.comment("author", "/promote");
  await checks(back, "success", "success");
  expect(releases()).toEqual(["v1", "v1", "v1"]);

  const governed = (await e.audit()).filter(({ kind }) => /^fr|^promoted/.test(kind));
  expect(governed.slice(0, 5).map(({ kind, actor, pull: number }) => [kind, actor, number])).toEqual([
    ["frozen", "operator", null],
    ["freeze-overridden", "owner", pull.number],
    ["promoted", "author", pull.number],
    ["promoted", "author", pull.number],
    ["freeze-lifted", "operator", null],
  ]);
  expect(everythingSent(it)).not.toMatch(/private-eu|@oncall/);
});

test("a broken policy and a mistaken freeze block, and a pull request of their own repairs both", async () => {
  const rego = `package main
deny contains "no secrets" if input.resource_changes[_].name == "secret"
warn contains "say why" if count(input.resource_changes) > 0
`;
  const e = await newRepository(it, {
    "planlock.yml":
      "policies: [policy/]\nfreezes: [{name: typo, from: 2020-01-01T00:00:00Z, until: 2999-01-01T00:00:00Z}]\n",
    "policy/main.rego": `${rego}deny contains {`,
  });
  const pull = await e.open({ ...e.stack("a", resource("secret")), "policy/main.rego": "package main\n" });
  await checks(pull, "failure", "action_required");
  expect(await summary(pull, "could not be evaluated")).toMatch(/`typo` stops applies until 2999-01-01 00:00:00 UTC/);
  await pull.push({ "policy/main.rego": `${rego}deny contains {` });

  const repair = await e.open({ "planlock.yml": "policies: [policy/]\n", "policy/main.rego": rego });
  await checks(repair, "success", "success");
  await repair.merge();
  expect(await summary(pull, "A policy denies the plan")).toMatch(/no secrets[^]*Policy warnings[^]*say why/);
  await pull.push(e.stack("a", resource("plain")));
  await checks(pull, "success", "action_required");
  expect(statuses(pull)).toEqual({ a: "⏳ Needs approval" });
});
