import { inspectState } from "../steps/inspect.ts";
import { OPEN_FOR_READING } from "./open-stack.ts";

export const INSPECT = OPEN_FOR_READING.add(inspectState);
