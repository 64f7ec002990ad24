import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { RUNS_PATH } from "../../src/protocol/runs/messages.ts";
import { which } from "../../src/toolchain/which.ts";
import { scrape } from "../support/metrics.mjs";
import { binaryRelease, engineRelease, PLATFORM, sha256, startMirror, trusting, zip } from "../support/releases.ts";
import {
  applied,
  checks,
  merged,
  newRepository,
  planIdOf,
  resource,
  summary,
  summaryOf,
  useInstallation,
} from "../support/scenario.ts";

const it = useInstallation({ workers: 0, operator: { engines: { allow: ["*/acme/*"] } } });

/** A worker with an empty cache, until the test ends or it is ended. */
async function newWorker(operator = {}) {
  const file = join(it.directory, `operator-${it.workers.length}.yml`);
  const shared = JSON.parse(await readFile(join(it.directory, "operator.yml"), "utf8"));
  await writeFile(file, JSON.stringify({ ...shared, ...operator }), { mode: 0o600 });
  const worker = await it.addWorker({ PLANLOCK_CONFIG: file });
  onTestFinished(() => worker.end());
  return worker;
}

test("without a token, /metrics answers this machine, and not what a proxy on it passes on", async () => {
  expect((await scrape(it.urls[0])).planlock_database_up).toBe(1);
  const response = await fetch(`${it.urls[0]}/metrics`, { headers: { "x-forwarded-for": "192.0.2.1" } });
  expect([response.status, await response.text()]).toEqual([403, expect.stringContaining("PLANLOCK_METRICS_TOKEN")]);
});

test("an older release waits for the merge, and a new stack cannot take it to a state that a newer one wrote", async () => {
  const real = which("tofu", process.env.PATH);
  const older = `#!/bin/sh\n[ "$1" = version ] && echo OpenTofu v1.9.0 || exec "${real}" "$@"\n`;
  const mirror = await startMirror(await binaryRelease("tofu", "1.9.0", older));
  await newWorker(await trusting(mirror));
  const e = await newRepository(it);
  await e.deploy(e.stack("a", resource("x")));

  const downgrade = await e.open({ "a/.opentofu-version": "1.9.0\n" });
  await checks(downgrade, "success", "success");
  await summary(downgrade, /`tofu 1.11.5` counts for `a`, and not `tofu 1.9.0`.*\s*.*takes effect after the merge/);
  expect(mirror.requests).toEqual([]);
  await merged(downgrade);

  const next = await e.open(e.stack("a", resource("x"), resource("y")));
  await applied(next);
  expect(summaryOf(next)).toContain("by tofu 1.9.0");
  expect(summaryOf(next)).not.toContain("older release");

  await e.applyByHand(e.stack("b", resource("x")));
  const adoption = await e.open({ ...e.stack("b", resource("x")), "b/.opentofu-version": "1.9.0\n" });
  await checks(adoption, "failure", "failure");
  await summary(adoption, /OpenTofu 1.11.5 last wrote the stack's state.*\s*.*`binary_version: "1.11.5"`/);
});

test("an engine's release that is replaced fails on a new worker, until an operator accepts it", async () => {
  const build = (name) => zip({ "e.mjs": `export default { run: (request, call) => call.exec(request) }; // ${name}` });
  const [first, second] = [build("first"), build("second")];
  const publish = (archive) =>
    it.github.releases.splice(0, Infinity, engineRelease("acme/engine", "v1.0.0", archive, { type: "shared" }));
  const source = `${it.github.environment.GHE_HOST}/acme/engine`;
  const e = await newRepository(it, { "planlock.yml": `engine: {source: "${source}", type: shared, version: v1.0.0}` });
  const pins = async () => JSON.parse((await it.cli(["engine", "pins", "--json"])).stdout);

  publish(first);
  const worker = await newWorker();
  const pull = await e.open(e.stack("a", resource("x")));
  await checks(pull, "success", "action_required");
  expect(await pins()).toMatchObject([{ source, platform: PLATFORM, sha256: sha256(first), acceptedBy: null }]);

  const planted = await fetch(`${it.urls[0]}${RUNS_PATH}/engine-pin`, {
    method: "POST",
    headers: { authorization: `Bearer ${worker.env.PLANLOCK_WORKER_TOKEN}` },
    body: JSON.stringify({
      ticket: { v: 1, subject: `${e.repo.id}:pull:${pull.number}`, runId: planIdOf(pull, "a") },
      lease: "not-the-lease-of-a-run",
      version: "v2.0.0",
      platform: PLATFORM,
      sha256: sha256(second),
      others: [],
    }),
  });
  expect([planted.status, (await pins()).length]).toEqual([403, 1]);

  await worker.end();
  publish(second);
  await newWorker();
  await pull.comment("author", "/plan");
  const shown = await summary(pull, /has changed.*pinned to the SHA-256/);
  const command = /`planlock (engine accept [^`]+)`/.exec(shown)[1].split(" ");

  const mistyped = await it.cli(command.map((word) => word.replace("v1.0.0", "v1.0.1")));
  expect([mistyped.exitCode, mistyped.stderr]).toEqual([1, expect.stringContaining("nothing was accepted")]);
  expect(await it.cli([...command, "--by", "olive"])).toMatchObject({ exitCode: 0 });
  expect(await pins()).toMatchObject([{ sha256: sha256(second), acceptedBy: "olive" }]);
  await pull.comment("author", "/plan");
  await applied(pull);
  const { grounds } = (await e.audit()).find(({ kind }) => kind === "apply-started");
  expect(grounds.engine.sha256).toBe(sha256(second));
});
