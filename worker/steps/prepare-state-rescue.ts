import { stat } from "node:fs/promises";
import type { PreparedApply } from "../drivers/driver.ts";
import { clearErroredState, setRoomAside } from "../drivers/state/errored-state.ts";
import type { ResolvedSecrets } from "../secrets/secrets.ts";
import type { WorkerContext } from "./context.ts";
import { NEXT, type Step } from "./step.ts";

/** Makes sure that a state which the backend refuses can be saved, even if the disk fills up or this worker dies. */
export const prepareStateRescue: Step<
  WorkerContext & { prepared: PreparedApply; secrets: ResolvedSecrets },
  object
> = async ({ directory, run: { lease }, prepared: { workingPath }, secrets }) => {
  const { paths } = directory;
  await clearErroredState(paths, workingPath);
  directory.noteApply({ runId: lease.ticket.runId, stackPath: workingPath, secrets: secrets.values, lease });
  const problem = await setRoomAside(paths, (await stat(paths.plan)).size);
  return problem === undefined ? NEXT : { ok: false, problems: [problem] };
};
