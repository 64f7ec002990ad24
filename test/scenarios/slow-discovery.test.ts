import { readFile, writeFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { discoveryProcessesOf, isAlive, slowFiles, ticksOf } from "../discovery/hostile.ts";
import {
  answer,
  approved,
  checks,
  createApplyGate,
  newRepository,
  summaryOf,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation();
const FORK = { fork: true, author: "outsider" };

test("patterns that make a backtracking matcher run for years get an ordinary answer", async () => {
  const e = await newRepository(it);
  const pattern = `${"*a".repeat(20)}b`;
  const pull = await e.open({
    "planlock.yml": `stacks:\n  - path: "${"*a".repeat(8)}b"\n`,
    ...e.stack("a".repeat(200), `output "files" {\n  value = fileset(path.module, "${pattern}")\n}`),
    [`${"a".repeat(200)}/${"a".repeat(60)}`]: "",
  });
  await checks(pull, "success", "action_required");
});

test("a discovery that goes on and on holds up no other run, and ends when its pull request closes", async () => {
  const e = await newRepository(it);
  const applyGate = await createApplyGate("slow");
  const applying = await e.open(e.stack("a", applyGate.code));
  await approved(applying);
  const comment = await applying.comment("author", "/apply");
  await applyGate.entered();

  const hostile = await e.open(slowFiles(), FORK);
  const pid = await until("it computes", () => discoveryProcessesOf(it.workers[0].pid).find((id) => ticksOf(id) > 300));
  await checks(await e.open(e.stack("b", value("x", 1))), "success", "action_required");
  applyGate.open();
  expect(await answer(applying, comment)).toContain("Applied 1 stack");

  expect(isAlive(pid)).toBe(true);
  await hostile.close();
  await until("its process has ended", () => !isAlive(pid));
});

async function refusalOf(files) {
  const e = await newRepository(it);
  const pull = await e.open({ ...e.stack("a", value("x", 1)), ...files });
  await checks(pull, "failure", "failure");
  const record = await it.store.records.record({ kind: "pull", repositoryId: e.repo.id, number: pull.number });
  expect(record).toMatchObject({ discovery: { result: { kind: "failed" } }, runs: [] });
  return summaryOf(pull);
}

test("a chain of 200,000 attributes is refused by its file's name, and not tried again", async () => {
  expect(await refusalOf({ "a/deep.tf": `locals {\n  x = a${".b".repeat(200_000)}\n}\n` })).toContain("`a/deep.tf");
});

test("past the operator's limit a discovery is refused, and handed to no other worker", async () => {
  const [worker] = it.workers;
  const file = worker.env.PLANLOCK_CONFIG;
  await writeFile(file, JSON.stringify({ ...JSON.parse(await readFile(file, "utf8")), discovery: { timeout: "1s" } }));
  await worker.end();
  await worker.start();
  expect(await refusalOf(slowFiles())).toMatch(/took more than 1 second.*`discovery.timeout`/s);
});
