import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { operatorToken } from "../../../dist/src/config/environment/keyring.js";
import { newRepository } from "../../support/repository.mjs";
import { install, until } from "../../support/installation.mjs";
import { summaryOf } from "../../support/people.mjs";
import { startBalancer } from "./balancer.mjs";
import { takeToMerge } from "./engineer.mjs";
import { Havoc } from "./havoc.mjs";
import { losses } from "./losses.mjs";
import { Observer } from "./observer.mjs";

const STACKS = Array.from({ length: 10 }, (_, index) => `s${index}`);
const TIMEOUT_MS = 25 * 60 * 1000;

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    pulls: { type: "string", default: "30" },
    log: { type: "string" },
  },
});
let draws = 0;
const random = () => createHash("sha256").update(`${values.seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
const pick = (choices) => choices[Math.floor(random() * choices.length)];

const env = { PLANLOCK_LEASE_SECONDS: "5", PLANLOCK_SWEEP_SECONDS: "5", PLANLOCK_GITHUB_TIMEOUT_SECONDS: "10" };
const it = await install({ servers: 2, workers: 0, concurrency: 1, database: "own-postgres", env });
const balanced = { PLANLOCK_URL: await startBalancer(it.urls) };
await Promise.all([1, 2, 3].map(() => it.addWorker(balanced)));
const startedAt = Date.now();
const project = await newRepository(it, { "planlock.yml": "max_destroy: 1\n" });
await project.repo.commit("main", Object.assign({}, ...STACKS.map((stack) => project.stack(stack))));
const observer = await Observer.of(project);
const faults = {
  "webhooks dropped": 0,
  "webhooks repeated": 0,
  "GitHub errors": 0,
};

it.github.onCheck = (_, run) => observer.sawCheck(run);
it.github.delivery = () => {
  const fate = pick(["drop", "drop", "twice", ...Array(7).fill("deliver")]);
  if (fate !== "deliver") faults[fate === "drop" ? "webhooks dropped" : "webhooks repeated"] += 1;
  return fate;
};
it.github.fault = () => {
  // Nothing reads these here, and they would grow without bound.
  it.github.traffic.length = 0;
  if (random() > 0.01) return undefined;
  faults["GitHub errors"] += 1;
  return { status: 502, afterEffect: random() < 0.5 };
};

const calm = new AbortController();
const havoc = new Havoc({ it, project, observer, random, pick });
const wreaking = havoc.wreak(calm.signal);
const context = { project, observer, random, deadline: startedAt + TIMEOUT_MS };
let mergedSoFar = 0;
const outcomes = await Promise.all(
  Array.from({ length: Number(values.pulls) }, async (_, change) => {
    const outcome = await takeToMerge(context, change, [...new Set([pick(STACKS), pick(STACKS)])]);
    if (outcome !== undefined) console.log(`${++mergedSoFar} of ${values.pulls} merged`);
    return outcome;
  }),
);
calm.abort();
await wreaking;
for (const url of it.urls) await until("the server is ready", async () => (await fetch(`${url}/readyz`)).ok);

const merged = outcomes.filter(Boolean);
const unsettled = () =>
  merged.filter(
    ({ pull }) => !summaryOf(pull).includes("Planlock: Merged\n") || summaryOf(pull).includes("planlock:holds"),
  );
await until("every merge is settled", () => unsettled().length === 0).catch(() =>
  unsettled().forEach(({ pull }) => console.log(summaryOf(pull))),
);
const tagsOf = (pull) => pull.comments().flatMap(({ body }) => /^<!-- planlock:\S+/.exec(body) ?? []);
const audit = await project.audit();

/** The ids of the applies that have a log, and of those that have a version. */
async function storedRuns() {
  const headers = { authorization: `Bearer ${operatorToken([Buffer.from(it.shared.PLANLOCK_KEY, "hex")])}` };
  const stored = { log: new Set(), version: new Set() };
  for (const { runId } of audit.filter(({ kind }) => kind === "applied")) {
    const log = await (await fetch(`${it.urls[0]}/api/v1/runs/${runId}/log`, { headers })).text();
    if (log.includes("Result: applied")) stored.log.add(runId);
  }
  for (const { state } of await it.store.versions.latest(project.repo.id))
    for (const { runId } of await it.store.versions.of(project.repo.id, state)) stored.version.add(runId);
  return stored;
}

const lost = losses({
  applies: observer.applies(),
  earlier: havoc.earlier,
  audit,
  verifies: (await it.cli(["audit", "verify", project.fullName])).exitCode === 0,
  killedRuns: havoc.killedRuns,
  stored: await storedRuns(),
  output: it.output(),
});
for (const loss of lost) console.log(loss);
const harm = {
  repeated: observer.repeated(),
  unapproved: observer.unapproved(),
  "wrongly green": observer.wronglyGreen,
  lost: lost.length,
  stuck: outcomes.length - merged.length + unsettled().length,
  undone: merged.filter((outcome) => !observer.isDeployed(outcome)).length,
  "duplicate comments": merged.reduce((sum, { pull }) => sum + tagsOf(pull).length - new Set(tagsOf(pull)).size, 0),
};
const figures = {
  seed: values.seed,
  seconds: Math.round((Date.now() - startedAt) / 1000),
  "pull requests merged": merged.length,
  applies: observer.applies().length,
  "applies left unknown": audit.filter(({ kind }) => kind === "apply-unknown").length,
  "commands refused": audit.filter(({ kind }) => kind === "command-refused").length,
  "audit entries": audit.length,
  ...havoc.counts,
  ...faults,
  ...harm,
};
for (const [name, figure] of Object.entries(figures)) console.log(`${name.padEnd(24)} ${figure}`);
if (values.log !== undefined) await writeFile(values.log, it.output());
await it.stop();
process.exitCode = Object.values(harm).some((count) => count > 0) || figures.applies < merged.length ? 1 : 0;
