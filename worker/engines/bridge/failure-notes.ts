import { lstat, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { type Failure, isFailure } from "../../../src/engine/failure.ts";
import { unlessMissing } from "../../faults.ts";

async function namesIn(directory: string): Promise<string[]> {
  return (await unlessMissing(lstat(directory)))?.isDirectory() ? readdir(directory) : [];
}

/**
 * How the engine failed in any call since the last look, once no process of the run is alive. A run could write these
 * notes itself, so only a known word is taken from them.
 */
export async function takeFailure(notes: string): Promise<Failure | undefined> {
  const [call] = await namesIn(notes);
  const failure = call === undefined ? undefined : ((await namesIn(join(notes, call))).find(isFailure) ?? "crashed");
  await rm(notes, { recursive: true, force: true });
  return failure;
}
