import { renameSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { z } from "zod";
import { SealedNote } from "../../src/protocol/artifacts/apply-note.ts";
import { parseJson } from "../../src/protocol/json.ts";
import { unlessMissing } from "../faults.ts";
import type { RunPaths } from "./run-paths.ts";

/** Read by the worker that cleans up after a dead one. Without a note, the directory holds nothing that must be saved. */
const RunRecord = z.object({ v: z.literal(3), note: SealedNote.nullable() });
type RunRecord = Omit<z.infer<typeof RunRecord>, "v">;

/** Earlier versions are a sealed note and nothing else. Whatever else the file may hold, no server will open. */
export async function readRecord(paths: RunPaths): Promise<RunRecord | undefined> {
  const bytes = await unlessMissing(readFile(paths.record));
  return bytes && (parseJson(RunRecord, bytes.toString()) ?? { note: { sealed: bytes.toString("base64") } });
}

export function writeRecord(paths: RunPaths, note: SealedNote | null): void {
  const draft = `${paths.record}.draft`;
  writeFileSync(draft, JSON.stringify({ v: 3, note }));
  renameSync(draft, paths.record);
}
