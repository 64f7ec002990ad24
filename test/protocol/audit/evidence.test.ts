import { appendFile, copyFile, mkdir, mkdtemp, readFile, rename, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { execa } from "execa";
import { pino } from "pino";
import { create } from "tar";
import { beforeAll, describe, expect, test } from "vitest";
import { DEFAULT_RETENTION, retention } from "../../../src/config/operator/retention.ts";
import { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { sha256 } from "../../../src/protocol/audit/chain.ts";
import { checkEvidence, readEvidence, writeEvidence } from "../../../src/protocol/evidence/files.ts";
import { publicKeys, signEvidence } from "../../../src/protocol/evidence/signature.ts";
import { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";
import { applyEntries } from "../../../src/server/queries/apply-entries.ts";
import { exportEvidence } from "../../../src/server/queries/evidence.ts";
import { logsForEvidence } from "../../../src/server/store/pending-logs.ts";
import { openStore } from "../../../src/server/store/store.ts";
import { trimAuditLogs } from "../../../src/server/timers/expire.ts";
import { keepEvidenceLogs } from "../../../src/server/timers/retention.ts";
import { ENGINES } from "../../support/databases.mjs";
import { writerFor } from "../artifacts/bundles.ts";
import { event, NEW, OLD, REPOSITORY, useLog, useRedis } from "./archive.ts";

const DAY_MS = 86_400_000;
const queues = useRedis();
const recipe = /```sh\n(openssl pkeyutl[^`]+)```/.exec(await readFile("docs/guides/audit.md", "utf8"))[1];

let it;

function runOn(engine) {
  const log = useLog(engine);
  beforeAll(() => void (it = log));
}

const services = (keys = [OLD]) => ({
  store: openStore(it.database, keys, 1000),
  artifacts: new Artifacts(new DatabaseBlobs(it.database), queues.redis, keys),
  settings: { keys },
  operator: { retention: DEFAULT_RETENTION },
  log: pino({ enabled: false }),
});

const policy = { passed: 2, denials: [], warnings: ["untagged"], errors: [] };
const probe = (passed) => [{ url: "{output.url}", passed, attempts: 1, seen: "status" }];
const grounds = {
  author: "author",
  baseRef: "main",
  code: { rules: "1".repeat(40), base: "2".repeat(40), head: "3".repeat(40) },
  package: null,
  inputDigest: "inputs",
  binaryVersion: "tofu 1.11.5",
  command: { commentId: 5, at: 900, arguments: [] },
  approvalsNeeded: 0,
  reviews: [],
  maxDestroy: 0,
  allowedBy: null,
  policies: { paths: ["policy"], digest: "rego" },
  probes: 1,
};
const of = (n) => ({ stackId: "a", planId: `plan${n}`, runId: `run${n}` });
const started = (n) => event("apply-started", { ...of(n), actor: "author", commandId: `c${n}`, grounds });

/** Two applies of one stack, among entries that belong to neither. */
async function history() {
  const { store, artifacts } = services();
  const entries = [
    event("planned", { stackId: "a", planId: "plan1", policy, at: 10 }),
    event("freeze-overridden", { actor: "admin", head: "earlier", detail: "another commit" }),
    event("freeze-overridden", { actor: "admin", pull: 11, detail: "another pull request" }),
    event("freeze-overridden", { actor: "admin", detail: "weekend: outage" }),
    event("command-accepted", { commandId: "c1" }),
    event("promoted", { actor: "sre", stackId: "b", detail: "another stack" }),
    event("promoted", { actor: "sre", stackId: "a", detail: "rest" }),
    started(1),
    event("applied", of(1)),
    event("probed", { stackId: "a", planId: "plan1", probes: probe(false), detail: "failed" }),
    event("probed", { stackId: "a", probes: probe(true), detail: "passed" }),
    event("command-accepted", { commandId: "c2" }),
    started(2),
    event("apply-unknown", of(2)),
    event("probed", { stackId: "a", probes: probe(false), detail: "failed" }),
  ];
  const outputs = { v: 1, stackId: "a", planId: "plan1", at: 1, outputs: { url: { type: "string", value: "one" } } };
  await store.repositories.remember(REPOSITORY);
  await store.audit.append(7, entries);
  await store.runResults.saveApplyOutputs(7, "run1", outputs, DAY_MS);
  await store.pendingLogs.add(entries.flatMap(logsForEvidence));
  for (const id of ["plan1", "run1", "plan2"]) await writerFor(artifacts, [OLD]).log(id, Buffer.from(`log of ${id}\n`));
}

async function evidence(run, keys = [OLD]) {
  const { apply, ...read } = await applyEntries(services(keys).store.audit, 7, run);
  const { manifest, files } = await exportEvidence(services(keys), REPOSITORY, apply, read);
  const lacking = manifest.missing.map(({ what }) => what);
  return { manifest, files, lacking, record: JSON.parse(files.get("apply.json")) };
}

describe.each(ENGINES)("on the %s database", (engine) => {
  runOn(engine);

  test("an apply's evidence has its own overrides, policy and probe results, and no other's", async () => {
    await history();
    const { record, files, lacking } = await evidence("run1");
    expect(lacking).toEqual([]);
    expect(record).toMatchObject({
      outcome: "applied",
      policy,
      overrides: [
        { kind: "freeze-overridden", by: "admin", detail: "weekend: outage" },
        { kind: "promoted", by: "sre", detail: "rest" },
      ],
      probes: [{ results: probe(false) }, { results: probe(true) }],
    });
    expect(
      String(files.get("audit.jsonl"))
        .match(/(?<="seq":)\d+/g)
        .join(),
    ).toBe("1,4,5,7,8,9,10,11");
    expect((await evidence("run2")).record.overrides).toMatchObject([{ kind: "freeze-overridden" }]);
  });

  test("an unknown apply has evidence, and a late result and log complete it", async () => {
    await history();
    const { store, artifacts } = services();
    await keepEvidenceLogs(services(), 2000);
    expect(await evidence("run2")).toMatchObject({
      manifest: { apply: { outcome: "unknown" } },
      lacking: ["the plan's time and policy results", "apply.log", "outputs.json"],
    });
    await writerFor(artifacts, [OLD]).log("run2", Buffer.from("late"));
    await store.audit.append(7, [event("apply-failed", of(2))]);
    await keepEvidenceLogs(services(), 3000);
    await artifacts.prune(Date.now() + 399 * DAY_MS);
    const { record, files } = await evidence("run2");
    expect(record.results.map(({ outcome }) => outcome)).toEqual(["unknown", "failed"]);
    expect(["plan.log", "apply.log"].map((name) => String(files.get(name)))).toEqual(["log of plan2\n", "late"]);
    expect(await store.pendingLogs.all()).toEqual([]);
    const { applies } = await store.audit.history.applies(7, { person: "author" }, { limit: 9 });
    expect(applies.map(({ run, outcome }) => `${run} ${outcome}`)).toEqual(["run2 failed", "run1 applied"]);
  });

  test("what retention or a dropped key has taken is stated", async () => {
    await history();
    const expiry = DEFAULT_RETENTION.auditMs;
    await trimAuditLogs(services([NEW, OLD]), expiry + 11);
    const { manifest, lacking, record } = await evidence("run1", [NEW]);
    expect(lacking).toEqual(["the plan's time and policy results", "plan.log", "apply.log", "outputs.json"]);
    expect(manifest.missing[3].why).toContain("no longer in PLANLOCK_KEY");
    expect([manifest.audit.faults, record.commits.planned]).toEqual([[], grounds.code]);
    await trimAuditLogs(services([NEW]), expiry + 1001);
    await keepEvidenceLogs(services([NEW]), expiry + 1001);
    expect(await applyEntries(services([NEW]).store.audit, 7, "a")).toMatchObject({
      apply: undefined,
      audit: { faults: [] },
    });
    expect(await services().store.pendingLogs.all()).toEqual([]);
  });

  test("an entry that was altered in the database is not signed, and the manifest says so", async () => {
    await history();
    const lines = await it.lines();
    await it.rewrite(lines.with(3, lines[3].replace("outage", "routine").replace(/"key":"\w+"/, '"key":"retired"')));
    const { manifest, record } = await evidence("run1");
    expect(record.overrides).toMatchObject([{ kind: "promoted" }]);
    expect(manifest.audit.faults).toEqual([expect.stringContaining("Entry 5 does not follow from entry 4")]);
  });

  test("an edited index cannot change which apply is exported, or what its evidence holds", async () => {
    await history();
    await services().store.audit.append(7, [{ ...started(3), pull: 2 }]);
    const read = async () => {
      const all = await Promise.all(["a", "PLAN1", "run2"].map((name) => evidence(name)));
      return all.map(({ record, files }) => [record.run, String(files.get("audit.jsonl"))]);
    };
    const before = await read();
    expect(before.map(([run]) => run)).toEqual(["run3", "run1", "run2"]);
    await it.database.sql.deleteFrom("audit_index").where("position", "=", 16).execute();
    expect(await read()).toEqual(before);
    await it.database.sql.deleteFrom("audit_applies").execute();
    expect(await read()).toEqual(before);
  });
});

describe("an export's files", () => {
  runOn("embedded");

  async function saved() {
    await history();
    const root = await mkdtemp(join(it.directory, "export-"));
    const [directory, key] = [join(root, "proof"), join(root, "planlock.pub")];
    const { files, manifest } = await evidence("run1");
    await writeEvidence(directory, "proof", files);
    await writeFile(key, publicKeys([OLD])[0]);
    return { root, directory, key, files, manifest, at: (name) => join(directory, name) };
  }

  const faultsOf = (checked) => (checked.ok ? "" : checked.problems.map(({ summary }) => summary).join(" "));

  test.each([
    ["nothing", async () => {}, /^$/],
    ["an edited log", ({ at }) => appendFile(at("apply.log"), "x"), /^`apply.log` was altered.$/],
    ["an edited manifest", ({ at }) => appendFile(at("manifest.json"), " "), /^`manifest.json` was altered.$/],
    ["a removed file", ({ at }) => rm(at("outputs.json")), /^`outputs.json` is missing.$/],
    ["a removed signature", ({ at }) => rm(at("SHA256SUMS.sig")), /^`SHA256SUMS.sig` is missing.$/],
    ["an added file", ({ at, key }) => copyFile(key, at(".key")), /^`.key` was added.$/],
    ["an added directory", ({ at }) => mkdir(at("more")), /more` was added/],
    [
      "two files swapped",
      async ({ at, files }) => {
        await rename(at("plan.log"), at("apply.log"));
        await writeFile(at("plan.log"), files.get("apply.log"));
      },
      /^`plan.log` was altered. `apply.log` was altered.$/,
    ],
    [
      "an edit with its new sum",
      async ({ at, files }) => {
        await writeFile(at("plan.log"), "x");
        await writeFile(
          at("SHA256SUMS"),
          String(files.get("SHA256SUMS")).replace(sha256(files.get("plan.log")), sha256("x")),
        );
      },
      /or its signature was altered/,
    ],
    [
      "all signed again with another key",
      async ({ directory, manifest }) => {
        await rm(directory, { recursive: true });
        await writeEvidence(directory, "proof", signEvidence([NEW], manifest, new Map()));
      },
      /another key signed it/,
    ],
  ])("the directory, its archive and the documented commands agree on %s", async (name, tamper, fault) => {
    const proof = await saved();
    const { root, directory, key } = proof;
    await tamper(proof);
    await create({ cwd: root, gzip: true, file: `${directory}.tgz` }, ["./proof"]);
    expect(faultsOf(await checkEvidence(directory, key))).toMatch(fault);
    expect(faultsOf(await checkEvidence(`${directory}.tgz`, key))).toMatch(fault);
    const { stdout, failed } = await execa("sh", { input: recipe, cwd: directory, reject: false });
    expect([failed, stdout.endsWith("\nverified")]).toEqual([name !== "nothing", name === "nothing"]);
  });

  test("links, repeated names, oversized archives, later formats and wrong keys are refused", async () => {
    const { root, directory, key, files, manifest, at } = await saved();
    const archive = join(root, "other.tar.gz");
    const faults = async (path, keyFile = key) => faultsOf(await checkEvidence(path, keyFile));
    await expect(writeEvidence(directory, "proof", files)).rejects.toThrow("not empty");
    await writeEvidence(archive, "proof", files);
    expect(await readEvidence(archive)).toEqual(files);
    await expect(writeEvidence(archive, "proof", files)).rejects.toThrow("EEXIST");
    await writeFile(key, `\uFEFF${publicKeys([NEW, OLD]).join("").replaceAll("\n", "\r\n")}`);
    expect(await faults(archive)).toBe("");
    expect(await faults(archive, at("manifest.json"))).toContain("holds no Ed25519 public key");

    await create({ cwd: root, gzip: true, file: archive }, ["proof", "proof/plan.log"]);
    expect(await faults(archive)).toContain("`proof/plan.log` was added");
    await writeFile(archive, Buffer.concat(Array(65).fill(gzipSync(Buffer.alloc(1024 * 1024)))));
    expect(await faults(archive)).toContain("64 MiB");
    await writeFile(archive, gzipSync("no archive"));
    expect(await faults(archive)).toContain("not an intact export");
    await rename(at("plan.log"), join(root, "plan.log"));
    await symlink("../plan.log", at("plan.log"));
    expect(await faults(directory)).toContain("no longer a plain file");
    await writeEvidence(join(root, "later"), "later", signEvidence([OLD], { ...manifest, format: 2 }, new Map()));
    expect(await faults(join(root, "later"))).toContain("a format that this release does not read");
  });

  test("an archive that was appended to is refused", async () => {
    const { root, key, at } = await saved();
    const archive = join(root, "proof.tgz");
    await create({ cwd: root, gzip: true, file: archive }, ["proof"]);
    await writeFile(at("plan.log"), "x");
    await create({ cwd: root, gzip: true, file: join(root, "more.tgz") }, ["proof/plan.log"]);
    await appendFile(archive, await readFile(join(root, "more.tgz")));
    expect(faultsOf(await checkEvidence(archive, key))).toContain("Something was appended");
  });
});

test.each([
  [null, [400, 400, 30]],
  ["7d", [7, 7, 7]],
  [{ evidence: "730d" }, [730, 730, 30]],
  [{ audit: "3650d", evidence: "90d", logs: "48h" }, [3650, 90, 2]],
])("retention %j is, in days, %j", (setting, days) => {
  expect(Object.values(retention.parse(setting)).map((ms) => ms / DAY_MS)).toEqual(days);
});
