import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readEvidence } from "../../src/protocol/evidence/files.ts";
import {
  checks,
  command,
  newRepository,
  planIdOf,
  replanned,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({
  env: { PLANLOCK_SWEEP_SECONDS: "3" },
  operator: { retention: { evidence: "90d", logs: "2d" } },
});

test("an apply leaves a log and evidence that verify offline", async () => {
  const e = await newRepository(it);
  const at = (name) => join(it.directory, name);
  const outputs = 'output "name" { value = "shop" }\noutput "password" {\n value = "CANARY"\n sensitive = true\n}\n';
  await e.deploy(e.stack("a", value("x", 1)));
  const pull = await e.open(e.stack("a", outputs));
  await checks(pull, "failure", "action_required");
  const allowedPlan = planIdOf(pull, "a");
  await command(pull, "maintainer", `/allow-destroy a ${allowedPlan} it is unused`);
  await command(pull, "author", "/plan a");
  const plan = await replanned(pull, "a", allowedPlan);
  await checks(pull, "success", "action_required");
  const review = await pull.review("reviewer", "APPROVED");
  await command(pull, "author", "/apply a");

  const [{ run }] = JSON.parse((await it.cli(["evidence", "list", "--json"])).stdout);
  await until("both logs are kept", async () => (await it.store.pendingLogs.all()).length === 0);
  const { sql } = it.database;
  const logs = await sql.selectFrom("blobs").select(["id", "expires_at"]).where("kind", "=", "log").execute();
  const outputRows = await sql.selectFrom("apply_outputs").select("expires_at").where("run_id", "=", run).execute();
  const expiring = [...[allowedPlan, plan, run].map((id) => logs.find((row) => row.id === id)), ...outputRows];
  expect(expiring.map((row) => Math.round((row.expires_at - Date.now()) / 86_400_000))).toEqual([2, 90, 90, 90]);

  const [applies, table, mistyped] = await Promise.all([
    it.cli(["history", "a", e.fullName, "--json", "--person", "Reviewer", "--outcome", "applied", "--since", "1h"]),
    it.cli(["history", e.fullName, "--pull", String(pull.number)]),
    it.cli(["history", "b", "--json"]),
  ]);
  expect(JSON.parse(applies.stdout)[0]).toEqual({
    stack: "a",
    at: expect.stringMatching(/Z$/),
    endedAt: expect.stringMatching(/Z$/),
    outcome: "applied",
    corrected: false,
    by: "author",
    approvers: ["reviewer"],
    pull: pull.number,
    commit: pull.head,
    counts: expect.objectContaining({ add: 0, destroy: 1 }),
    run,
    plan,
  });
  expect(table.stdout.split("\n").slice(2)).toEqual([expect.stringMatching(/applied +\| author +\| reviewer .*-1 /)]);
  expect(mistyped).toMatchObject({ exitCode: 1, stdout: "", stderr: expect.stringContaining("Did you mean `a`?") });

  const [saved, key, log, listed] = await Promise.all([
    it.cli(["evidence", plan, "--out", at("a.tar.gz")]),
    it.cli(["evidence", "key"]),
    it.cli(["audit", "export", e.fullName]),
    it.cli(["audit", "--person", "maintainer", "--stack", "a", "--since", "1d"]),
  ]);
  expect(saved.stderr).not.toContain("lacks");
  expect(listed.stdout.split("\n").slice(2)).toEqual([expect.stringMatching(/destroy-allowed.*it is unused/)]);
  const files = await readEvidence(at("a.tar.gz"));
  expect(JSON.parse(files.get("apply.json"))).toMatchObject({
    run,
    commits: { head: pull.head, planned: { head: pull.head } },
    plan: { id: plan, digest: expect.stringMatching(/^[0-9a-f]{64}$/), counts: { destroy: 1 } },
    command: { by: "author", text: "/apply a" },
    approvals: [{ by: "reviewer", review: review.id, commit: pull.head }],
    overrides: [
      { kind: "allow-destroy", by: "maintainer", detail: "it is unused", plan: allowedPlan, inherited: true },
    ],
  });
  expect(JSON.parse(files.get("outputs.json"))).toEqual({ name: { type: "string", value: "shop" } });
  expect(String(files.get("plan.log"))).toContain("Stored the plan");
  expect(String(Buffer.concat([...files.values()]))).not.toContain("CANARY");

  const verified = JSON.parse((await it.cli(["audit", "verify", "--json"])).stdout);
  expect(verified).toMatchObject({ verified: true, faults: [] });

  const token = (await it.cli(["operator-token"])).stdout;
  const headers = { authorization: `Bearer ${token}` };
  const entriesLeft = async () =>
    (await (await fetch(`${it.urls[0]}/api/v1/repos/acme/left/audit`, { headers })).json()).events;
  it.github.fault = () => ({ status: 503 });
  await it.store.repositories.remember({ id: 99, installationId: 99, owner: "acme", name: "left" });
  const unlocked = (time) => ({ v: 1, at: time, kind: "unlocked", pull: 1, head: null });
  await it.store.audit.append(99, [unlocked(0), unlocked(Date.now())]);
  await until("retention runs though GitHub is down", async () => (await entriesLeft()).length === 1);

  await it.servers[0].end();
  await writeFile(at("planlock.pub"), key.stdout);
  await writeFile(at("audit.jsonl"), log.stdout.split("\n").toSpliced(2, 1).join("\n"));
  const [offline, cut] = await Promise.all([
    it.cli(["evidence", "verify", at("a.tar.gz"), "--key", at("planlock.pub")], { PLANLOCK_KEY: undefined }),
    it.cli(["audit", "verify", "--file", at("audit.jsonl"), "--head", verified.head]),
  ]);
  expect(offline).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("every file verify") });
  expect(cut.exitCode).toBe(1);
  expect(cut.stderr.split("\n").slice(0, 2)).toEqual([
    `${at("audit.jsonl")}:3: Entry 2 is missing after entry 1.`,
    "The audit log does not verify.",
  ]);
});
