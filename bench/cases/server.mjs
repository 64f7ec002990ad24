import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { workerToken } from "../../dist/src/config/environment/keyring.js";
import { RUNS_PATH } from "../../dist/src/protocol/runs/messages.js";
import { until } from "../../test/support/installation.mjs";
import { median, summarize } from "../figures.mjs";
import { onStage, repository, timePlan } from "../stage.mjs";
import { peakMegabytes } from "../usage.mjs";

/** The server by itself: the plans go to a pool with no worker, and this process claims each and reports at once. */

const POOL = "bench";
const AT_A_TIME = 2;
const COUNTS = { add: 2, change: 0, destroy: 0, forget: 0, imports: 0, moves: 0, outputs: 0, invocations: 0 };

function outcome() {
  const summary = {
    hasChanges: true,
    counts: COUNTS,
    unknownActions: [],
    fingerprint: randomBytes(32).toString("hex"),
    outputs: { present: [], changed: [], sensitive: [], known: {} },
    mocked: [],
    policy: null,
    binaryVersion: "tofu 1.11.5",
    bundleDigest: randomBytes(32).toString("hex"),
  };
  const created = { action: "create", attributes: [], forcedBy: [], remarks: [] };
  const listed = ["a", "b"].map((name) => ({ address: `terraform_data.${name}`, ...created }));
  return { kind: "planned", summary, changes: { listed, omitted: 0 }, values: {} };
}

async function post({ urls, shared }, step, body) {
  const authorization = `Bearer ${workerToken([Buffer.from(shared.PLANLOCK_KEY, "hex")])}`;
  const request = { method: "POST", headers: { authorization }, body: JSON.stringify(body) };
  const response = await fetch(`${urls[0]}${RUNS_PATH}/${step}`, request);
  assert.equal(response.status, 200);
  return response.json();
}

async function answerPlans(it, subject, count) {
  const queuedPlans = async () => {
    const { runs = [] } = JSON.parse((await it.redis.hget(`planlock:docket:${subject}`, "json")) ?? "{}");
    return runs.length === count && runs[0].task.kind === "plan" && runs;
  };
  const waiting = await until("the plans are queued", queuedPlans, 300_000);
  await Promise.all(
    Array.from({ length: AT_A_TIME }, async () => {
      for (let run = waiting.shift(); run !== undefined; run = waiting.shift()) {
        const lease = { ticket: { v: 1, subject, runId: run.id }, lease: randomBytes(16).toString("hex") };
        assert.equal((await post(it, "claim", lease)).kind, "granted");
        await post(it, "result", { ...lease, outcome: outcome() });
      }
    }),
  );
}

async function planOnce(it, count) {
  it.github.archiveRepositories();
  const repo = await repository(it, count, { "planlock.yml": `pool: ${POOL}\n` });
  const act = async () => {
    const pull = await repo.open(repo.stacks(1));
    await answerPlans(it, `${repo.repo.id}:pull:${pull.number}`, count);
    return pull;
  };
  return timePlan(it, act, { adds: 2 * count });
}

export function serverAlone(options) {
  return onStage(options, async (it) => {
    const rows = [];
    for (const count of [50, 500]) {
      const samples = [];
      for (let run = 0; run < options.runs; run++) samples.push(await planOnce(it, count));
      summarize(`${count} stacks`, samples);
      const each = (of) => (median(samples.map(of)) / count).toFixed(1);
      const cpu = `server ${each(({ cpu }) => cpu.server)} ms, Redis ${each(({ cpu }) => cpu.redis)} ms`;
      const peak = `${Math.ceil(peakMegabytes(it.servers[0].pid))} MB at the peak`;
      rows.push({
        work: `the server alone, for each of ${count} stacks`,
        measured: `CPU: ${cpu}; ${each(({ requests }) => requests)} requests to GitHub; ${peak}`,
      });
    }
    return rows;
  });
}
