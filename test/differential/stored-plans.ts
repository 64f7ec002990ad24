import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { extract } from "tar";
import { Artifacts } from "../../src/bundles/artifacts.ts";
import { KEYS } from "../../src/store/keys.ts";
import { parseBundle } from "../../worker/workspace/bundle.ts";
import { until } from "../support/installation.mjs";
import { conclusions, summaryOf } from "../support/people.mjs";

export const PATIENCE_MS = 300_000;

async function planFile({ redis, shared, directory }, identity, digest) {
  const artifacts = new Artifacts(redis, [Buffer.from(shared.PLANLOCK_KEY, "hex")]);
  const stored = await artifacts.readBundle(identity, digest);
  if (stored.kind !== "intact") throw new Error(`The bundle of plan ${identity.planId} is ${stored.kind}.`);
  const cwd = await mkdtemp(join(directory, "stored-"));
  const bundle = await parseBundle(stored.read);
  await pipeline(Readable.from(bundle.archive()), extract({ cwd }, ["plan"])).finally(() => stored.close());
  return join(cwd, "plan");
}

/**
 * Waits until Planlock has planned the pull request. Each of `stacks` has its plan's `summary` and the `file` that an
 * apply would be given, or else the `failure` that left it with no plan.
 */
export async function storedPlans(installation, repo, pull) {
  const key = KEYS.docket({ repositoryId: repo.id, kind: "pull", number: pull.number });
  const docket = await until(
    () => `#${pull.number} is planned. ${summaryOf(pull)}`,
    async () => {
      if (["missing", "pending"].includes(conclusions(pull.checks())[0])) return undefined;
      const record = JSON.parse(await installation.redis.hget(key, "json"));
      return record.runs.length === 0 && record;
    },
    PATIENCE_MS,
  );
  const { found = { stacks: [], known: [] } } = docket.discovery.result;
  const stacks = new Map();
  for (const { id, state, direct } of found.stacks) {
    const { plan, halt } = docket.entries[state] ?? {};
    if (plan) {
      const { summary } = plan;
      const identity = { repositoryId: repo.id, state, planId: plan.id };
      const file = summary.bundleDigest && (await planFile(installation, identity, summary.bundleDigest));
      stacks.set(id, { summary, file });
    } else if (halt || direct) {
      const said = halt?.blockers.map(({ summary }) => summary).join(" ");
      stacks.set(id, { failure: said ?? "it has no plan" });
    }
  }
  return { stacks, known: found.known, isGreen: conclusions(pull.checks())[0] === "success" };
}
