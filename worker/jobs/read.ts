import type { Ending } from "../runs/run.ts";
import { readOutputs, sealLiveOutputs } from "../steps/outputs.ts";
import { give } from "../steps/step.ts";
import { OPEN_FOR_READING } from "./open-stack.ts";

export const READ = OPEN_FOR_READING.add(readOutputs)
  .add(sealLiveOutputs)
  .add(async ({ sealed }) => give<{ ending: Ending }>({ ending: { outcome: { kind: "read", ...sealed } } }));
