import type { Environment } from "../../../config/environment/environment.ts";
import { gitVersionProblem } from "../../../discovery/git/git.ts";
import type { Checked } from "../../../domain/text/problem.ts";
import { code } from "../../../domain/text/text.ts";
import { findingsOf, type LiveFinding } from "./report.ts";
import { findScratch } from "./scratch.ts";
import { tryAssumptions } from "./sequence.ts";
import { Throwaway } from "./throwaway.ts";
import { Broken, explain, Trial } from "./trial.ts";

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
    await tryAssumptions({ trial, scratch, throwaway }, say);
  } catch (error) {
    why = signal?.aborted ? "The trial was interrupted." : "The trial broke off.";
    if (!signal?.aborted) trial.outcomes.set("opened", { status: "failed", seen: `${why} ${explain(error)}` });
  }

  const names = (): string => throwaway.branches.map(code).join(" and ");
  if (throwaway.branches.length > 0) say(`Deleting ${names()}`);
  const cleanUp = new Trial(waitMs);
  await cleanUp.check("removed", async () => {
    const cause = await throwaway.remove(cleanUp);
    if (cause !== undefined)
      throw new Broken(`Delete ${names()} at ${scratch.cloneUrl.slice(0, -4)}/branches. ${cause}`);
  });
  return { ok: true, value: findingsOf(new Map([...trial.outcomes, ...cleanUp.outcomes]), why) };
}
