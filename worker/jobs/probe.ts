import type { WorkerStop } from "../steps/context.ts";
import { readOutputs } from "../steps/outputs.ts";
import { ifProbesNeedOutputs, probe } from "../steps/probe.ts";
import { steps } from "../steps/step.ts";
import { releasePath } from "../steps/take-path.ts";
import { OPEN_FOR_READING, type StackContext } from "./open-stack.ts";

const READ_OUTPUTS = OPEN_FOR_READING.add(readOutputs).add(releasePath);

export const PROBE = steps<StackContext, WorkerStop>().add(ifProbesNeedOutputs(READ_OUTPUTS.run)).add(probe);
