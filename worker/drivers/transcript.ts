import { open } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { unlessMissing } from "../faults.ts";
import type { RunLog } from "../run-log.ts";
import type { RunPaths } from "../workspace/run-paths.ts";
import { describeDiagnostic, Diagnostic, errorsInText } from "./diagnostics.ts";
import { parseExactJson } from "./exact-json.ts";

const MAX_LINE_LENGTH = 64 * 1024 * 1024;
const MAX_PLAIN_LENGTH = 64 * 1024;
const MAX_KEPT_ERRORS = 1000;

const ReportedOutputs = z.record(
  z.string(),
  z.object({ sensitive: z.boolean(), type: z.json().optional(), value: z.json().optional() }),
);
export type ReportedOutputs = z.infer<typeof ReportedOutputs>;

const Event = z.object({
  "@message": z.string(),
  "@timestamp": z.coerce.date().optional().catch(undefined),
  type: z.string().optional(),
  diagnostic: Diagnostic.optional().catch(undefined),
  outputs: ReportedOutputs.optional().catch(undefined),
});

/** What one command said. */
export interface Transcript {
  errors: Diagnostic[];
  outputs: ReportedOutputs;
  /** The start of whatever was not an event. */
  plain: string;
}

export function outputFiles(paths: RunPaths, command: string): { stdoutFile: string; stderrFile: string } {
  return { stdoutFile: join(paths.output, `${command}.out`), stderrFile: join(paths.output, `${command}.err`) };
}

/** A provisioner can print without end, so a line is cut rather than held whole. */
async function* linesOf(file: string): AsyncGenerator<string> {
  const handle = await unlessMissing(open(file));
  if (handle === undefined) return;
  let unfinished = "";
  for await (const chunk of handle.createReadStream({ encoding: "utf8" })) {
    const [first = "", ...rest] = String(chunk).split("\n");
    if (unfinished.length < MAX_LINE_LENGTH) unfinished += first;
    for (const next of rest) {
      yield unfinished;
      unfinished = next;
    }
  }
  if (unfinished !== "") yield unfinished;
}

function parseEvent(line: string): z.infer<typeof Event> | undefined {
  try {
    // As a string, a number too long for a double keeps its digits, and both binaries convert it back.
    return Event.parse(parseExactJson(line, (digits) => digits));
  } catch {
    return undefined;
  }
}

/** Reads a command's output into the run log. Of an event only the message is logged, never the values beside it. */
export async function readTranscript(files: readonly string[], log: RunLog): Promise<Transcript> {
  const transcript: Transcript = { errors: [], outputs: {}, plain: "" };
  for (const file of files) {
    for await (const line of linesOf(file)) {
      if (!line.startsWith('{"@')) {
        if (transcript.plain.length < MAX_PLAIN_LENGTH) transcript.plain += `${line.slice(0, MAX_PLAIN_LENGTH)}\n`;
        if (line.trim() !== "") log.write(line);
        continue;
      }
      const event = parseEvent(line);
      if (event === undefined) {
        log.write("(An event that could not be read is left out.)");
      } else if (event.diagnostic !== undefined) {
        log.write(describeDiagnostic(event.diagnostic), event["@timestamp"]);
        const kept = event.diagnostic.severity === "error" && transcript.errors.length < MAX_KEPT_ERRORS;
        if (kept) transcript.errors.push(event.diagnostic);
      } else if (event.outputs !== undefined) {
        transcript.outputs = event.outputs;
        log.write(`Outputs: ${Object.keys(event.outputs).join(", ") || "none"}`, event["@timestamp"]);
      } else if (event.type !== "version") {
        const message = event["@message"].replaceAll("[reset]", "").trim();
        if (message !== "") log.write(message, event["@timestamp"]);
      }
    }
  }
  if (transcript.errors.length === 0) transcript.errors = errorsInText(transcript.plain);
  return transcript;
}
