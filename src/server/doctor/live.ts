import { gitVersionProblem } from "../../discovery/git/git.ts";
import type { Environment } from "../../config/environment/environment.ts";
import type { Checked } from "../../domain/text/problem.ts";
import { code, printable } from "../../domain/text/text.ts";
import { stopRequested } from "../../cli/lifetime.ts";
import { refuse } from "../../cli/problems.ts";
import { findingsOf, liveText, type LiveFinding } from "./live/report.ts";
import { findScratch } from "./live/scratch.ts";
import { Throwaway } from "./live/throwaway.ts";
import { Broken, explain, Trial } from "./live/trial.ts";
import { walk } from "./live/walk.ts";

const INTERRUPTED = 130;
const DEFAULT_WAIT_SECONDS = 30;

export interface LiveOptions {
  /** How long GitHub or the server may take over any one thing. */
  waitMs: number;
  signal?: AbortSignal;
  say?: (line: string) => void;
}

/** Whatever happens once a branch is pushed, the clean-up runs and its outcome is among the findings. */
export async function examineLive(
  environment: Environment,
  fullName: string,
  { waitMs, signal, say = () => {} }: LiveOptions,
): Promise<Checked<LiveFinding[]>> {
  const problem = await gitVersionProblem();
  if (problem !== null) return { ok: false, problems: [problem] };
  const trial = new Trial(waitMs, signal);
  const found = await findScratch(environment, fullName, trial);
  if (!found.ok) return found;
  const scratch = found.value;
  const throwaway = await Throwaway.create(scratch);
  let why = "An earlier step that it needs did not go through.";
  try {
    await walk({ trial, scratch, throwaway }, say);
  } catch (error) {
    why = signal?.aborted ? "The trial was interrupted." : "The trial broke off.";
    if (!signal?.aborted) trial.outcomes.set("opened", { status: "failed", seen: `${why} ${explain(error)}` });
  }

  const names = (): string => throwaway.branches.map(code).join(" and ");
  if (throwaway.branches.length > 0) say(`Deleting ${names()}`);
  const tidying = new Trial(waitMs);
  await tidying.check("removed", async () => {
    const cause = await throwaway.remove(tidying);
    if (cause !== undefined)
      throw new Broken(`Delete ${names()} at ${scratch.cloneUrl.slice(0, -4)}/branches. ${cause}`);
    return "";
  });
  return { ok: true, value: findingsOf(new Map([...trial.outcomes, ...tidying.outcomes]), why) };
}

export async function runLive(
  fullName: string,
  { json, wait = DEFAULT_WAIT_SECONDS }: { json: boolean; wait?: number },
): Promise<number> {
  const say = (line: string): void => void process.stderr.write(`${printable(line)}\n`);
  const stopping = new AbortController();
  const giveUp = (): void => {
    say("Stopped without cleaning up. Delete any branch under `planlock-doctor/`.");
    process.exit(INTERRUPTED);
  };
  void stopRequested(giveUp).then(() => stopping.abort());
  // A terminal that closes takes the output with it, and must not take the clean-up too.
  process.on("SIGHUP", () => stopping.abort());
  process.stderr.on("error", () => {});

  const report = await examineLive(process.env, fullName, { waitMs: wait * 1000, signal: stopping.signal, say });
  if (!report.ok) return stopping.signal.aborted ? INTERRUPTED : refuse(report.problems);
  process.stdout.write(json ? `${JSON.stringify(report.value, undefined, 2)}\n` : liveText(report.value));
  if (stopping.signal.aborted) return INTERRUPTED;
  return report.value.some(({ status }) => status === "failed") ? 1 : 0;
}
