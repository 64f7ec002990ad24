import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { newRepository } from "../../support/repository.mjs";
import { install, until } from "../../support/installation.mjs";
import { summaryOf } from "../../support/people.mjs";
import { takeToMerge } from "./engineer.mjs";
import { Observer } from "./observer.mjs";

const STACKS = Array.from({ length: 10 }, (_, index) => `s${index}`);
const TIMEOUT_MS = 25 * 60 * 1000;

const { values } = parseArgs({
  options: { seed: { type: "string", default: "1" }, pulls: { type: "string", default: "30" } },
});
let draws = 0;
const random = () => createHash("sha256").update(`${values.seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
const pick = (choices) => choices[Math.floor(random() * choices.length)];

const env = { PLANLOCK_LEASE_SECONDS: "5", PLANLOCK_SWEEP_SECONDS: "5", PLANLOCK_GITHUB_TIMEOUT_SECONDS: "10" };
const it = await install({ servers: 2, workers: 3, concurrency: 1, env });
const startedAt = Date.now();
const project = await newRepository(it, { "planlock.yml": "max_destroy: 1\n" });
await project.repo.commit("main", Object.assign({}, ...STACKS.map((stack) => project.stack(stack))));
const observer = await Observer.of(project);
const faults = {
  "servers killed": 0,
  "workers killed": 0,
  "Redis killed": 0,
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

/** Half of the kills are aimed at the moment of an apply, which chance alone would seldom hit. */
async function wreakHavoc(signal) {
  while (!signal.aborted) {
    await sleep(3000 + random() * 5000);
    const applies = observer.applies().length;
    if (random() < 0.5) await until("an apply runs", () => observer.applies().length > applies, 10_000).catch(() => {});
    const victim = pick(["workers", "workers", "workers", "servers", "servers", "Redis"]);
    faults[`${victim} killed`] += 1;
    if (victim === "Redis") it.killRedis();
    const program = victim === "Redis" ? undefined : pick(it[victim]);
    await program?.end("SIGKILL");
    await sleep(random() * 2000);
    await (program === undefined ? it.restartRedis() : program.start());
  }
}

const calm = new AbortController();
const havoc = wreakHavoc(calm.signal);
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
await havoc;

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
const harm = {
  repeated: observer.repeated(),
  unapproved: observer.unapproved(),
  "wrongly green": observer.wronglyGreen,
  stuck: outcomes.length - merged.length + unsettled().length,
  undone: merged.filter((outcome) => !observer.isDeployed(outcome)).length,
  "duplicate comments": merged.reduce((sum, { pull }) => sum + tagsOf(pull).length - new Set(tagsOf(pull)).size, 0),
};
const figures = {
  seed: values.seed,
  seconds: Math.round((Date.now() - startedAt) / 1000),
  "pull requests merged": merged.length,
  applies: observer.applies().length,
  "applies lost as unknown": audit.filter(({ kind }) => kind === "apply-unknown").length,
  "commands refused": audit.filter(({ kind }) => kind === "command-refused").length,
  ...faults,
  ...harm,
};
for (const [name, figure] of Object.entries(figures)) console.log(`${name.padEnd(24)} ${figure}`);
await it.stop();
process.exitCode = Object.values(harm).some((count) => count > 0) || figures.applies < merged.length ? 1 : 0;
