import assert from "node:assert/strict";
import { chmod, copyFile, link, mkdtemp, realpath, rm } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { which } from "../../dist/src/toolchain/which.js";
import { median } from "../figures.mjs";
import { onStage, repository, timePlan } from "../stage.mjs";

const MAX_ADDED_MS = 30;
const STACKS = 9;
const LEAST_ROUNDS = 5;

/** Each sandbox has its default network limit and run limits, and the baseline has neither. */
const OPERATORS = {
  none: { sandbox: "none", limits: "none" },
  bubblewrap: { sandbox: "bubblewrap" },
  ...(process.getuid() === 0 && { user: { sandbox: "user" } }),
};

/** A directory with the binaries that any user can run. The tests' own may lie in a private home. */
async function publicBinaries() {
  const directory = await mkdtemp("/var/tmp/planlock-bench-");
  await chmod(directory, 0o755);
  for (const name of ["tofu", "terraform"]) {
    const [file, copy] = [await realpath(which(name, process.env.PATH)), join(directory, name)];
    await link(file, copy).catch(() => copyFile(file, copy));
  }
  return directory;
}

/** Keeps an installation for each of `names` running while `play` does. */
function onStages(options, env, [name, ...rest], play, stages = {}) {
  if (name === undefined) return play(stages);
  const operator = { ...OPERATORS[name], provider_mirror: undefined };
  const next = (it) => onStages(options, env, rest, play, { ...stages, [name]: it });
  return onStage(options, next, { concurrency: 1, operator, env });
}

/** The times from each plan's claim to the next one's, so that setting up and clearing away both count. */
async function timeRuns(it) {
  const [worker] = it.workers;
  const repo = await repository(it, STACKS);
  const from = worker.output.length;
  const { cpu } = await timePlan(it, () => repo.open(repo.stacks(1)), { adds: 2 * STACKS });
  const lines = worker.output.slice(from).split("\n");
  const claims = lines.filter((line) => line.includes("Run claimed.")).map((line) => JSON.parse(line));
  const times = claims.filter(({ job }) => job === "plan").map(({ time }) => new Date(time).getTime());
  assert.equal(times.length, STACKS);
  const cpuMs = Object.values(cpu).reduce((sum, ms) => sum + ms, 0) / STACKS;
  return { runs: times.slice(1).map((time, index) => time - times[index]), cpuMs };
}

function summarize(name, rounds) {
  const runs = rounds.flatMap((round) => round.runs).toSorted((first, second) => first - second);
  const [ms, cpuMs] = [median(runs), median(rounds.map((round) => round.cpuMs))];
  const [low, high] = [0.25, 0.75].map((part) => runs[Math.floor(runs.length * part)]);
  console.log(`  ${name}: ${ms} ms (the middle half of ${runs.length}: ${low} to ${high}); CPU ${cpuMs.toFixed(0)} ms`);
  return ms;
}

export async function sandboxCost(options) {
  const names = Object.keys(OPERATORS);
  const binaries = await publicBinaries();
  const env = { PATH: [binaries, process.env.PATH].join(delimiter) };
  const rounds = Object.fromEntries(names.map((name) => [name, []]));
  await onStages(options, env, names, async (stages) => {
    for (let round = 0; round < Math.max(LEAST_ROUNDS, options.runs); round++) {
      // Each goes first in turn, so that a change in the machine's speed meets all alike.
      for (const name of names.map((_, index) => names[(round + index) % names.length]))
        rounds[name].push(await timeRuns(stages[name]));
    }
  }).finally(() => rm(binaries, { recursive: true }));
  if (!names.includes("user")) console.log("  The user sandbox was not measured, since it needs root.");
  const baselineMs = summarize("none", rounds.none);
  return names.slice(1).map((name) => {
    const added = summarize(name, rounds[name]) - baselineMs;
    return {
      work: `a run under \`${name}\`, with its network and run limits`,
      baseline: `no sandbox: ${baselineMs.toFixed(0)} ms`,
      measured: `${added.toFixed(0)} ms more`,
      target: `at most ${MAX_ADDED_MS} ms more`,
      met: added <= MAX_ADDED_MS,
    };
  });
}
