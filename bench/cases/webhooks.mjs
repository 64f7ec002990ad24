import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { until } from "../../test/support/installation.mjs";
import { answersTo, checks } from "../../test/support/people.mjs";
import { median, summarize } from "../figures.mjs";
import { onStage, repository, rested, settled } from "../stage.mjs";
import { cpuSince, cpuTimes } from "../usage.mjs";

const PER_SECOND = 200;
const SECONDS = 30;
const PULLS = 10;
const COMMANDS = 10;
const WITHIN_MS = 100;
/** Long enough to outlast a pause that GitHub asks for. */
const TIMEOUT_MS = 120_000;

/** The webhooks that `act` causes, which the stand-in then never sends. */
async function withheld({ github }, act) {
  const webhooks = [];
  github.delivery = (webhook) => (webhooks.push(webhook), "hold");
  const result = await act();
  github.delivery = () => "deliver";
  return { webhooks, result };
}

/** Every webhook wakes a pull request. A few also carry a command, of which the server can learn in no other way. */
async function flood(it, pulls, wakes) {
  const { github } = it;
  const { webhooks: commands, result: comments } = await withheld(it, () =>
    Promise.all(
      Array.from({ length: COMMANDS }, async (_, index) => {
        const pull = pulls[index % pulls.length];
        return { pull, comment: await pull.comment("author", "/planlock help") };
      }),
    ),
  );
  const spacing = (PER_SECOND * SECONDS) / COMMANDS;
  const order = Array.from({ length: PER_SECOND * SECONDS }, (_, index) =>
    index % spacing === spacing / 2 ? wakes.length + Math.floor(index / spacing) : index % wakes.length,
  );
  const target = { url: github.webhookUrls[0], secret: github.environment.WEBHOOK_SECRET };
  const workerData = { ...target, perSecond: PER_SECOND, kinds: [...wakes, ...commands], order };
  await rested(it);
  github.traffic.length = 0;
  const before = cpuTimes(it);
  const [answers] = await once(
    new Worker(new URL("../webhook-sender.mjs", import.meta.url), { workerData }),
    "message",
  );
  const cpu = cpuSince(before, it);
  const unanswered = () => comments.filter(({ pull, comment }) => answersTo(pull, comment).length !== 1).length;
  await until("the commands are answered", () => unanswered() === 0, TIMEOUT_MS).catch(() => {});
  await settled(it);
  const times = answers.map(({ ms }) => ms).toSorted((first, second) => first - second);
  console.log(`  ${github.traffic.length} requests to GitHub; half were answered in ${Math.ceil(median(times))} ms`);
  return {
    ms: times[Math.ceil(times.length * 0.99) - 1],
    cpu,
    lost: answers.filter(({ status }) => status !== 200).length + unanswered(),
  };
}

export function webhooks(options) {
  return onStage(options, async (it) => {
    const repo = await repository(it, PULLS);
    const [pulls, from] = [[], it.github.webhooks.length];
    for (const file of Object.entries(repo.stacks(1))) {
      await rested(it);
      const pull = await repo.open(Object.fromEntries([file]));
      await checks(pull, "success", "action_required");
      await pull.review("reviewer", "COMMENTED");
      pulls.push(pull);
    }
    const wakes = it.github.webhooks.slice(from).filter(({ event }) => event.startsWith("pull_request"));
    const samples = [];
    for (let run = 0; run < options.runs; run++) samples.push(await flood(it, pulls, wakes));
    const ms = summarize("99th percentile", samples);
    const lost = samples.reduce((sum, sample) => sum + sample.lost, 0);
    return [
      {
        work: `${PER_SECOND} webhooks a second for ${SECONDS} s`,
        measured: `${lost} lost; 99% within ${Math.ceil(ms)} ms`,
        target: `none lost; 99% within ${WITHIN_MS} ms`,
        met: lost === 0 && ms <= WITHIN_MS,
      },
    ];
  });
}
