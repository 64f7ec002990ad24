import { availableParallelism, loadavg } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { markdownTable } from "markdown-table";
import { claims } from "./cases/claims.mjs";
import { fairness } from "./cases/fairness.mjs";
import { manyFiles } from "./cases/files.mjs";
import { awsStack, manyResources } from "./cases/heavy.mjs";
import { history } from "./cases/history.mjs";
import { idle, merges } from "./cases/requests.mjs";
import { sandboxCost } from "./cases/sandbox.mjs";
import { serverAlone } from "./cases/server.mjs";
import { fiftyStacks, fiveHundredStacks, oneStack } from "./cases/stacks.mjs";
import { manyUnits } from "./cases/units.mjs";
import { webhooks } from "./cases/webhooks.mjs";
import { machineTimes } from "./usage.mjs";

/** Each takes `{ runs, nodeArgs }` and gives rows of `{ work, baseline, measured, target, met }`. */
const CASES = {
  1: oneStack,
  50: fiftyStacks,
  500: fiveHundredStacks,
  files: manyFiles,
  units: manyUnits,
  resources: manyResources,
  aws: awsStack,
  sandbox: sandboxCost,
  webhooks,
  fairness,
  merges,
  idle,
  server: serverAlone,
  claims,
  history: (options) => history(options, "embedded"),
  "history-postgres": (options) => history(options, "postgres"),
};
/** These run only when they are named: aws installs 1.3 GB, and each history writes a million entries. */
const USUAL = Object.keys(CASES).filter((name) => name !== "aws" && !name.startsWith("history"));

function refuse(reason) {
  console.error(`${reason}\nUsage: npm run bench -- [CASE...] [--runs N] [--profile DIRECTORY]`);
  console.error(`Cases: ${Object.keys(CASES).join(", ")}`);
  process.exit(2);
}

function readArguments() {
  try {
    const options = { runs: { type: "string", default: "3" }, profile: { type: "string" } };
    return parseArgs({ allowPositionals: true, options });
  } catch (error) {
    return refuse(error.message);
  }
}

const { values, positionals } = readArguments();
if (!/^[1-9]\d*$/.test(values.runs)) refuse("--runs takes a whole number from 1.");
for (const name of positionals) if (!Object.hasOwn(CASES, name)) refuse(`There is no case ${name}.`);
const options = {
  runs: Number(values.runs),
  nodeArgs: values.profile === undefined ? [] : ["--cpu-prof", `--cpu-prof-dir=${resolve(values.profile)}`],
};

const machine = `${availableParallelism()} cores, Node ${process.versions.node}, load ${loadavg()[0].toFixed(1)} at the start`;
const [rows, before] = [[], machineTimes()];
for (const name of positionals.length > 0 ? positionals : USUAL) {
  console.log(`Case ${name}`);
  try {
    rows.push(...(await CASES[name](options)));
  } catch (error) {
    console.error(error);
    rows.push({ work: `case ${name}`, measured: "failed", target: "runs to its end", met: false });
  }
}

const cells = rows.map(({ work, baseline = "", measured, target, met }) =>
  target === undefined
    ? [work, baseline, measured, "", ""]
    : [work, baseline, measured, target, met ? "yes" : "**no**"],
);
console.log(
  `\n${markdownTable([["Work", "Baseline", "Planlock", "Target", "Met"], ...cells], { alignDelimiters: false })}`,
);
const [busy, stolen] = ["busy", "stolen"].map((kind) => machineTimes()[kind] - before[kind]);
const theft =
  stolen > 0 ? `; the host withheld ${Math.round((100 * stolen) / (busy + stolen))}% of the CPU time asked for` : "";
console.log(`\nMedians of ${options.runs}; ${machine}${theft}.`);
process.exitCode = rows.some(({ target, met }) => target !== undefined && !met) ? 1 : 0;
