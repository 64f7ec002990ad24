import type { Command } from "commander";
import { code, printable } from "../domain/text/text.ts";
import { exitWith, upTo, type JsonOption } from "./shared/command.ts";
import { printJson, refuse } from "./shared/output.ts";
import { INTERRUPTED, stopRequested } from "./shared/signals.ts";

const DEFAULT_WAIT_SECONDS = 30;

interface DoctorOptions extends JsonOption {
  live?: true;
  wait?: number;
}

export function register(program: Command): void {
  program
    .command("doctor [owner/repo]")
    .description(
      "check the App, branch protection, the database, Redis, storage and workers; exits 1 when a check fails",
    )
    .option("--json", "print JSON", false)
    .option("--live", "instead, try what Planlock assumes of GitHub, with a throwaway pull request in that repository")
    .option(
      "--wait <seconds>",
      "with --live, how long any one step may take (default: 30)",
      upTo(300, "a whole number of seconds"),
    )
    .action(exitWith(runDoctor));
}

async function runDoctor(only: string | undefined, options: DoctorOptions): Promise<number> {
  if (only !== undefined && !/^[\w-]+\/[\w.-]+$/.test(only))
    return refuse([{ summary: `${code(only)} is not a repository.`, remedy: "Write it as `OWNER/REPO`." }]);
  if (options.live) {
    if (only !== undefined) return runLive(only, options);
    const remedy = "Name a scratch repository that the App is installed on: `planlock doctor --live OWNER/REPO`.";
    return refuse([{ summary: "`--live` opens a pull request, and so needs a repository.", remedy }]);
  }
  if (options.wait !== undefined)
    return refuse([{ summary: "`--wait` is only for `--live`.", remedy: "Leave it out." }]);
  const { examine } = await import("../server/doctor/examine.ts");
  const { takeEnvironment } = await import("../config/environment/database-address.ts");
  const { reportText } = await import("../server/doctor/report.ts");
  const { inspectMachine } = await import("../../worker/registration/inspect-machine.ts");
  const report = await examine(takeEnvironment(), only, inspectMachine);
  const findings = report.flatMap(([area, each]) => each.map((finding) => ({ area, ...finding })));
  if (options.json) printJson(findings);
  else process.stdout.write(reportText(report));
  return findings.some(({ status }) => status === "failed") ? 1 : 0;
}

async function runLive(fullName: string, { json, wait = DEFAULT_WAIT_SECONDS }: DoctorOptions): Promise<number> {
  const { examineLive } = await import("../server/doctor/live/examine.ts");
  const { liveText } = await import("../server/doctor/live/report.ts");
  const say = (line: string): void => void process.stderr.write(`${printable(line)}\n`);
  const stopping = new AbortController();
  const giveUp = (): void => {
    say("Stopped without cleaning up. Delete any branch under `planlock-doctor/`.");
    process.exit(INTERRUPTED);
  };
  void stopRequested(giveUp).then(() => stopping.abort());
  // A terminal that closes takes the output with it, and must not take the clean-up too.
  process.on("SIGHUP", () => stopping.abort());
  process.stderr.on("error", () => {});

  const report = await examineLive(process.env, fullName, { waitMs: wait * 1000, signal: stopping.signal, say });
  if (!report.ok) return stopping.signal.aborted ? INTERRUPTED : refuse(report.problems);
  if (json) printJson(report.value);
  else process.stdout.write(liveText(report.value));
  if (stopping.signal.aborted) return INTERRUPTED;
  return report.value.some(({ status }) => status === "failed") ? 1 : 0;
}
