import type { Settings } from "../../src/core/stack.ts";
import { varFilesOf } from "./calls.ts";
import type { Codebase } from "./codebase.ts";

/** One that is named after a target that is not yet known stands for every file that it could be. */
export function backendFilesOf(codebase: Codebase, settings: Settings): string[] {
  return varFilesOf(codebase, { ...settings, varFiles: settings.backendFiles ?? [] });
}
