import { totalmem } from "node:os";
import type { RunLimits } from "../../src/config/operator/limits.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import { outputFiles } from "../drivers/commands/transcript.ts";
import { asSeen, RUNS_ROOT } from "../run-directory/run-paths.ts";
import type { Sandbox, SandboxSession } from "../run-directory/sandbox.ts";
import { removeFromTmp } from "../run-directory/uids.ts";
import { processBackstop } from "./backstop.ts";
import { breachProblem } from "./breach-problem.ts";
import { fileSystemOf } from "./file-system.ts";
import type { Breach } from "./limit-orders.ts";
import { FileCount, SHARED_DISK, SHARED_MEMORY } from "./named-files.ts";

/** On a machine or in a container that is smaller than the limit, the rest is for the worker and the runs beside. */
const MEMORY_SHARE = 0.8;
const MACHINE_MEMORY = Math.min(totalmem(), process.constrainedMemory() || Infinity);
/** A file's time comes from a clock that lags by a tick. */
const CLOCK_TICK_MS = 20;
/** What runs with one uid may leave in shared memory for later applies. More would use up the worker, run by run. */
const LEFT_IN_MEMORY_BYTES = 4 * 2 ** 20;

/** Under `user`, whose own `tidy` clears only /tmp, since an apply may read what its plan left elsewhere. */
async function clearSharedPlaces(owner: number, hasBreached: boolean): Promise<void> {
  for (const directory of hasBreached ? SHARED_DISK : []) await removeFromTmp(owner, directory);
  for (const directory of SHARED_MEMORY) {
    const { bytes, isPartial } = await new FileCount({ directory, owner }).walk();
    if (isPartial || bytes > LEFT_IN_MEMORY_BYTES) await removeFromTmp(owner, directory);
  }
}

/**
 * The sandbox for one run, in which every command has the run's limits, whichever step or engine starts it. Call it as
 * the run begins. `fail` is told when a command that passed one has ended.
 */
export function withLimits(sandbox: Sandbox, limits: RunLimits | null, fail: (problem: Problem) => void): Sandbox {
  if (limits === null) return sandbox;
  const start = { at: Date.now() - CLOCK_TICK_MS, taken: fileSystemOf(RUNS_ROOT).taken };
  const backstop = processBackstop(sandbox.kind, limits.processes);
  let most = { ...limits, memory: Math.min(limits.memory, Math.floor(MACHINE_MEMORY * MEMORY_SHARE)) };
  let hasBreached = false;

  function onBreach(breach: Breach, isApply: boolean): void {
    hasBreached = true;
    fail(breachProblem(breach, limits ?? most, isApply));
    // The state is read after an apply, beside whatever files the apply left.
    if (isApply) most = { ...most, disk: Number.MAX_SAFE_INTEGER };
  }

  return {
    ...sandbox,
    async open(paths, ...rest) {
      const opened = await sandbox.open(paths, ...rest);
      if (!opened.ok) return opened;
      const { root, tools } = paths;
      const places = { root, tools, reserve: outputFiles(paths, "apply").stdoutFile, plan: asSeen(paths, paths.plan) };
      let uid: number | undefined;
      const session: SandboxSession = {
        ...opened.value,
        async confine(access) {
          const confinement = await opened.value.confine(access);
          if (confinement.kind === "user") uid = confinement.uid;
          return { ...confinement, limits: { ...places, most, start, backstop }, onBreach };
        },
        async tidy() {
          await opened.value.tidy();
          if (uid !== undefined) await clearSharedPlaces(uid, hasBreached);
        },
      };
      return { ok: true, value: session };
    },
  };
}
