import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { newRepository, value } from "../test/support/repository.mjs";
import { CLI, install, until } from "../test/support/installation.mjs";
import { summaryOf } from "../test/support/people.mjs";
import { cpuSince, cpuTimes } from "./usage.mjs";

const TIMEOUT_MS = 30 * 60 * 1000;
const QUIET_MS = 500;
const MAX_RECENT_WRITES = 44;

/** One server and one worker of concurrency 2, with default settings and GitHub's rate limits, warmed by one plan. */
export async function onStage({ nodeArgs }, play, options = {}) {
  const it = await install({ command: [...nodeArgs, CLI], rateLimits: {}, ...options });
  try {
    const warmUp = await repository(it, 1);
    await timePlan(it, () => warmUp.open(warmUp.stacks(1)), { adds: 2 });
    const result = await play(it);
    assert.deepEqual(it.github.violations, []);
    return result;
  } catch (error) {
    console.error(it.output().slice(-3000));
    throw error;
  } finally {
    // Only a process that ends by itself writes its profile, and removes its shared checkouts.
    for (const program of [...it.workers, ...(nodeArgs.length > 0 ? it.servers : [])]) await program.end();
    await it.stop();
  }
}

/**
 * A repository that Planlock has not seen, whose default branch holds `count` stacks that were never applied, and
 * `others`. `stacks(version)` gives their files with other values, and `stacks(version, 1)` only the first one's.
 */
export async function repository(it, count, others = {}) {
  it.repositories = (it.repositories ?? 0) + 1;
  const name = `bench-${it.repositories}`;
  const stack = (index, version) => {
    const path = `stacks/s${String(index).padStart(3, "0")}`;
    const backend = `terraform {\n  backend "http" {\n    address = "${it.states.address(`${name}/${path}`)}"\n  }\n}\n`;
    return [`${path}/main.tf`, [backend, value("a", `${path} ${version}`), value("b", version)].join("\n")];
  };
  const stacks = (version, first = count) =>
    Object.fromEntries(Array.from({ length: first }, (_, index) => stack(index, version)));
  return Object.assign(await newRepository(it, { ...others, ...stacks(0) }, name), { stacks });
}

/** Resolves once Planlock has asked nothing of GitHub for a moment. */
export async function settled({ github }) {
  await until("Planlock is idle", () => Date.now() - (github.traffic.at(-1)?.at ?? 0) > QUIET_MS, TIMEOUT_MS);
}

/** Waits until the minute's budget of writes has room for a whole run, so that no run pays for those before it. */
export async function rested({ redis }) {
  for (const key of await redis.keys("planlock:writes:*"))
    while ((await redis.zcount(key, Date.now() - 60_000, "+inf")) > MAX_RECENT_WRITES) await sleep(500);
}

function addsShown(pull) {
  const text = summaryOf(pull);
  const total = /^\| \*\*Total\*\* \| (\d+) \| 0 \| 0 \|/m.exec(text) ?? /^\| `.+?` \| (\d+) \| 0 \| 0 \|/m.exec(text);
  return Number(total?.[1]);
}

/**
 * From the first webhook that `act` causes to the finished `planlock/plan` check of the pull request that it returns.
 * The check must be green and the comment must count `adds` resources. Writes are counted until Planlock is idle.
 */
export async function timePlan(it, act, { adds }) {
  const { github } = it;
  await rested(it);
  github.traffic.length = 0;
  let start;
  github.delivery = () => {
    start ??= { cpu: cpuTimes(it), at: performance.now() };
    return "deliver";
  };
  const finished = new Map();
  github.onCheck = (_, { name, headSha, conclusion }) => {
    if (name === "planlock/plan" && conclusion && !finished.has(headSha))
      finished.set(headSha, { conclusion, at: performance.now() });
  };
  const pull = await act();
  for (const deadline = Date.now() + TIMEOUT_MS; !finished.has(pull.head); await sleep(100))
    assert.ok(Date.now() < deadline, `The plan did not finish:\n${summaryOf(pull)}`);
  const [end, cpu] = [finished.get(pull.head), cpuSince(start.cpu, it)];
  assert.deepEqual([end.conclusion, addsShown(pull)], ["success", adds], summaryOf(pull).slice(0, 3000));
  await settled(it);
  const writes = github.traffic.filter(({ method, route }) => method !== "GET" && route.startsWith("/repos/"));
  return { ms: end.at - start.at, cpu, pull, writes: writes.length, requests: github.traffic.length };
}
