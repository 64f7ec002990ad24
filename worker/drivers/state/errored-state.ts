import { rm, statfs, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import type { Outcome } from "../../../src/domain/runs/outcome.ts";
import type { Problem } from "../../../src/domain/text/problem.ts";
import type { RunPaths } from "../../run-directory/run-paths.ts";
import { readPlainFile, resolveInside } from "../../run-directory/untrusted.ts";
import { linesOf } from "../commands/growing-file.ts";
import { outputFiles } from "../commands/transcript.ts";
import { factsOf } from "./state-facts.ts";

/**
 * A state that the backend will not take goes to `errored.tfstate`. When the disk is full too, the binary prints it.
 * So room is set aside behind its output, where no other writer can take it and the stack's code cannot see it.
 */

const SPARE_BYTES = 32 * 1024 * 1024;
/** A plan file is compressed, and holds the state twice. */
const STATE_BYTES_PER_PLAN_BYTE = 20;
const DUMP = /^\{"@level":"info","@message":"Emergency state dump",.*?"state":(.*),"type":"log"\}$/;
const NOT_PERSISTED = '"summary":"Failed to persist state to backend"';

function erroredStateFile({ tree }: RunPaths, stackPath: string): string | undefined {
  const directory = resolveInside(tree, join(tree, stackPath), "directory");
  return directory && join(directory, "errored.tfstate");
}

/** One that was committed would pass for this apply's, or keep the binary from writing its own. */
export async function clearErroredState(paths: RunPaths, stackPath: string): Promise<void> {
  const file = erroredStateFile(paths, stackPath);
  if (file !== undefined) await rm(file, { recursive: true, force: true });
}

/** Gives a problem when the disk has no such room. A file system that cannot reserve any must at least have it now. */
export async function setRoomAside(paths: RunPaths, planBytes: number): Promise<Problem | undefined> {
  const { stdoutFile } = outputFiles(paths, "apply");
  const bytes = SPARE_BYTES + STATE_BYTES_PER_PLAN_BYTE * planBytes;
  const { bavail, bsize } = await statfs(paths.output);
  if (bavail * bsize < bytes) {
    return {
      summary: "The worker's disk has no room to keep the state, should the backend refuse it. Nothing was applied.",
      remedy: `An operator must free ${Math.ceil(bytes / 2 ** 20)} MiB in the worker's \`/tmp\`.`,
    };
  }
  await writeFile(stdoutFile, "", { mode: 0o600 });
  await execa("fallocate", ["--keep-size", "--length", String(bytes), stdoutFile], { reject: false });
  return undefined;
}

interface Unsaved {
  /** Only a whole state. */
  state?: Buffer;
  report: Pick<Extract<Outcome, { kind: "apply-failed" }>, "erroredState" | "unsaved">;
}

/** What an apply that has ended could not write to its backend. */
export async function findUnsaved(paths: RunPaths, stackPath: string): Promise<Unsaved> {
  const file = erroredStateFile(paths, stackPath);
  const written = file === undefined ? undefined : await readPlainFile(file, Infinity);
  const copies = written === undefined ? [] : [written];
  let failed = written !== undefined;
  for await (const line of linesOf(outputFiles(paths, "apply").stdoutFile)) {
    const dumped = DUMP.exec(line)?.[1];
    if (dumped !== undefined) copies.push(Buffer.from(dumped));
    failed ||= dumped !== undefined || line.includes(NOT_PERSISTED);
  }
  for (const state of copies.filter(({ length }) => length > 0)) {
    const unsaved = factsOf(state.toString());
    if (unsaved !== undefined) return { state, report: { erroredState: true, unsaved } };
  }
  return { report: { erroredState: false, ...(failed && { unsaved: "lost" }) } };
}
