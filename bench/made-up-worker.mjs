import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { RUNS_PATH } from "../dist/src/protocol/runs/messages.js";
import { until } from "../test/support/installation.mjs";

/** Plans go to a pool with no worker, and this process claims each and reports a made-up result. */

export const IN_EMPTY_POOL = { "planlock.yml": "pool: bench\n" };
const COUNTS = { add: 2, change: 0, destroy: 0, forget: 0, imports: 0, moves: 0, outputs: 0, invocations: 0 };

export function outcome() {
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

const tokens = new WeakMap();

export async function post({ urls, newToken }, step, body, server = 0) {
  if (!tokens.has(urls)) tokens.set(urls, newToken("bench"));
  const authorization = `Bearer ${await tokens.get(urls)}`;
  const request = { method: "POST", headers: { authorization }, body: JSON.stringify(body) };
  const response = await fetch(`${urls[server % urls.length]}${RUNS_PATH}/${step}`, request);
  assert.equal(response.status, 200);
  const reply = await response.json();
  // As a worker does, so that its result carries it.
  if (step === "claim") body.receipt = reply.receipt;
  return reply;
}

/** A lease for each of the pull request's plans, once all `count` are queued. */
export async function queuedPlans({ store }, repo, pull, count) {
  const queued = async () => {
    const { runs } = await store.records.record({ kind: "pull", repositoryId: repo.repo.id, number: pull.number });
    return runs.length === count && runs[0].task.kind === "plan" && runs;
  };
  const subject = `${repo.repo.id}:pull:${pull.number}`;
  return (await until("the plans are queued", queued, 300_000)).map(({ id }) => ({
    ticket: { v: 1, subject, runId: id },
    lease: randomBytes(16).toString("hex"),
    protocol: 2,
  }));
}
