import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { extract } from "tar";
import { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";
import { parseBundle } from "../../../worker/bundle/bundle.ts";
import { until } from "../../support/installation.mjs";
import { conclusions, rowOf, summaryOf } from "../../support/people.mjs";

export const TIMEOUT_MS = 300_000;

const artifactsOf = ({ database, redis, shared }) =>
  new Artifacts(new DatabaseBlobs(database), redis, [Buffer.from(shared.PLANLOCK_KEY, "hex")]);

/** The ends of the run logs that a comment points to. */
export async function logsNamedIn(installation, comment) {
  const ids = new Set(comment.match(/(?<=planlock logs )\w+/g));
  const logs = await Promise.all([...ids].map((id: string) => artifactsOf(installation).readLog(id)));
  return logs.map((log) => `\n${String(log ?? "").slice(-2000)}`).join("");
}

async function planFile(installation, identity, digest) {
  const stored = await artifactsOf(installation).readBundle(identity, digest);
  if (stored.kind !== "intact") throw new Error(`The bundle of plan ${identity.planId} is ${stored.kind}.`);
  const cwd = await mkdtemp(join(installation.directory, "stored-"));
  const bundle = await parseBundle(stored.read);
  await pipeline(Readable.from(bundle.archive()), extract({ cwd }, ["plan"])).finally(() => stored.close());
  return join(cwd, "plan");
}

/**
 * Waits until Planlock has planned the pull request. Each of `stacks` has its plan's `summary` and the `file` that an
 * apply would be given, or else the `failure` that left it with no plan.
 */
export async function storedPlans(installation, repo, pull) {
  const subject = { repositoryId: repo.id, kind: "pull", number: pull.number };
  const record = await until(
    () => `#${pull.number} is planned. ${summaryOf(pull)}`,
    async () => {
      // The run would be tried again until the wait times out.
      if (summaryOf(pull).includes("unexpected error")) {
        const warning =
          installation
            .output()
            .match(/.*unexpected error.*/g)
            ?.at(-1) ?? "";
        throw new Error(`A run threw. ${warning}${await logsNamedIn(installation, warning)}`);
      }
      if (["missing", "pending"].includes(conclusions(pull.checks())[0])) return undefined;
      const record = await installation.store.records.record(subject);
      return record.runs.length === 0 && record;
    },
    TIMEOUT_MS,
  );
  const { found = { stacks: [], known: [] } } = record.discovery.result;
  const stacks = new Map();
  for (const { id, state } of found.stacks) {
    const { plan, halt } = record.entries[state] ?? {};
    if (plan) {
      const { summary } = plan;
      const identity = { repositoryId: repo.id, state, planId: plan.id };
      const file = summary.bundleDigest && (await planFile(installation, identity, summary.bundleDigest));
      stacks.set(id, { summary, file });
    } else if (halt || rowOf(pull, id)) {
      const said = halt?.blockers.map(({ summary }) => summary).join(" ");
      stacks.set(id, {
        failure: said ? said + (await logsNamedIn(installation, JSON.stringify(halt))) : "it has no plan",
      });
    }
  }
  // A directory whose workspaces are listed has an id of its own, for the run that lists them.
  const known = found.known.filter((id) => !found.known.some((other) => other.startsWith(`${id}@`)));
  return { stacks, known, isGreen: conclusions(pull.checks())[0] === "success" };
}
