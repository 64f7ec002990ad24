import { join } from "node:path";
import { z } from "zod";
import type { RunPaths } from "../../run-directory/run-paths.ts";
import type { RunLog } from "../../run-log.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { describeDiagnostic, Diagnostic, errorsInText } from "../errors/diagnostics.ts";
import { parseExactAs } from "../plan/exact-json.ts";
import { linesOf } from "./growing-file.ts";

const MAX_PLAIN_LENGTH = 64 * 1024;
/** Kept past a cut until it is redacted. It is wider than any form of the largest secret. */
const MARGIN = 256 * 1024;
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
  changes: z.object({ operation: z.string() }).optional().catch(undefined),
  outputs: ReportedOutputs.optional().catch(undefined),
});

/** What one command said. */
export interface Transcript {
  /** What may be published of them is redacted, before anything shortens it. */
  errors: Diagnostic[];
  outputs: ReportedOutputs;
  /** Whether it gave the summary with which a successful apply ends. */
  applyComplete: boolean;
  /** The start of whatever was not an event. */
  plain: string;
}

export function emptyTranscript(): Transcript {
  return { errors: [], outputs: {}, applyComplete: false, plain: "" };
}

export function outputFiles(paths: RunPaths, command: string): { stdoutFile: string; stderrFile: string } {
  return { stdoutFile: join(paths.output, `${command}.out`), stderrFile: join(paths.output, `${command}.err`) };
}

function redacted({ summary, range, ...error }: Diagnostic, redactor: Redactor): Diagnostic {
  const placed = range && redactor.redact(range.filename) === range.filename;
  return { ...error, summary: redactor.redact(summary), range: placed ? range : null };
}

/**
 * Reads a command's output into the run log. Of an event only the message is logged, never the values beside it.
 * While the command is `running` the first file is followed. The others wait, so that no line of theirs parts a secret.
 */
export async function readTranscript(
  files: readonly string[],
  log: RunLog,
  redactor: Redactor,
  running?: Promise<unknown>,
): Promise<Transcript> {
  const transcript = emptyTranscript();
  for (const file of files) {
    for await (const line of linesOf(file, running)) {
      if (!line.startsWith('{"@')) {
        const room = MAX_PLAIN_LENGTH + MARGIN - transcript.plain.length;
        if (room > 0) transcript.plain += `${line.slice(0, room)}\n`;
        if (line.trim() !== "") log.write(line);
        continue;
      }
      // As a string, a number too long for a double keeps its digits, and both binaries convert it back.
      const event = parseExactAs(Event, line, (digits) => digits);
      const operation = event?.type === "change_summary" ? event.changes?.operation : undefined;
      if (operation === "apply" || operation === "destroy") transcript.applyComplete = true;
      if (event === undefined) {
        log.write("(An event that could not be read is left out.)");
      } else if (event.diagnostic !== undefined) {
        log.write(describeDiagnostic(event.diagnostic), event["@timestamp"]);
        const kept = event.diagnostic.severity === "error" && transcript.errors.length < MAX_KEPT_ERRORS;
        if (kept) transcript.errors.push(redacted(event.diagnostic, redactor));
      } else if (event.outputs !== undefined) {
        transcript.outputs = event.outputs;
        log.write(`Outputs: ${Object.keys(event.outputs).join(", ") || "none"}`, event["@timestamp"]);
      } else if (event.type !== "version") {
        const message = event["@message"].replaceAll("[reset]", "").trim();
        if (message !== "") log.write(message, event["@timestamp"]);
      }
    }
  }
  const wasCut = transcript.plain.length > MAX_PLAIN_LENGTH + MARGIN;
  transcript.plain = redactor.redact(transcript.plain).slice(0, wasCut ? -MARGIN : undefined);
  if (transcript.errors.length === 0) transcript.errors = errorsInText(transcript.plain);
  return transcript;
}
