import type { Command } from "commander";
import type { Problem } from "../domain/text/problem.ts";
import { printable } from "../domain/text/text.ts";
import type { Manifest } from "../protocol/evidence/format.ts";
import type { AuditFilter } from "../protocol/operator-client/audit.ts";
import { withFilters } from "./shared/audit-filters.ts";
import { exitWith, exitWithRepository, inRepository, type JsonOption } from "./shared/command.ts";
import { printJson, printNotes, printTable, refuse, show } from "./shared/output.ts";

interface ExportOptions extends JsonOption {
  out?: string;
}

type ListOptions = AuditFilter & JsonOption;

export function register(program: Command): void {
  const evidence = program.command("evidence").description("export and verify the signed record of one apply");
  evidence.addHelpText("after", "\nExample: planlock evidence acme/infra network --out proof.tar.gz");
  evidence
    .command("export [owner/repo] [apply]", { isDefault: true })
    .usage("[options] [owner/repo] <run | plan | stack>")
    .description("save an apply's evidence, by its run, its plan, or a stack for its latest (the default)")
    .option("--out <path>", "a new directory, or a file that ends in .tar.gz; default: evidence-RUN")
    .option("--json", "print JSON", false)
    .action(exitWith(runDefault));
  withFilters(evidence.command("list [owner/repo]"))
    .description("list the applies, newest first")
    .option("--json", "print JSON", false)
    .action(exitWithRepository(runList));
  evidence
    .command("key")
    .description("print the public key that an auditor needs")
    .option("--all", "also those of the older keys in the server's PLANLOCK_KEY", false)
    .option("--json", "print JSON", false)
    .action(exitWith(runKey));
  evidence
    .command("verify <path>")
    .description("check an export, with no server and no PLANLOCK_KEY; exits 1 on a fault")
    .requiredOption("--key <file>", "the public key, from the operator and not from the export")
    .option("--json", "print JSON", false)
    .action(exitWith(runVerify));
}

function logFaults(faults: readonly string[]): Problem[] {
  return faults.map((fault) => ({
    summary: `The audit log had a fault, so entries may be lacking: ${fault}`,
    remedy: "",
  }));
}

function printManifest({ repository, apply, exportedAt, missing, audit }: Manifest): void {
  const rows = [
    ["Repository", repository.name],
    ["Stack", apply.stack],
    ["Pull request", apply.pull === null ? "" : `#${apply.pull}`],
    ["Run", apply.run],
    ["Plan", apply.plan ?? ""],
    ["Outcome", apply.outcome],
    ["Time", apply.at],
    ["Exported", exportedAt],
  ];
  printTable(["Apply", ""], rows);
  const gaps = missing.map(({ what, why }) => ({ summary: `The export lacks ${what}. ${why}`, remedy: "" }));
  printNotes([...gaps, ...logFaults(audit.faults)]);
}

/** A stack's id can look like `OWNER/REPO`, so a lone argument is a repository only if the server knows it as one. */
async function runDefault(
  first: string | undefined,
  second: string | undefined,
  options: ExportOptions,
): Promise<number> {
  if (second !== undefined) return inRepository(first, (repository) => runExport(repository, second, options));
  if (first !== undefined) {
    const { findRepository } = await import("../protocol/operator-client/repository.ts");
    const known = await findRepository(first);
    if (!known.ok) return refuse(known.problems);
    if (known.value === undefined)
      return inRepository(undefined, (repository) => runExport(repository, first, options));
  }
  if (options.out === undefined) return inRepository(first, (repository) => runList(repository, options));
  return refuse([{ summary: "It is not clear which apply to export.", remedy: "Name a run, a plan or a stack." }]);
}

async function runExport(repository: string, apply: string, { out, json }: ExportOptions): Promise<number> {
  const { exportApply } = await import("../protocol/operator-client/evidence.ts");
  return show(await exportApply(repository, apply, out), (saved) => {
    if (json) return printJson(saved);
    printManifest(saved.manifest);
    process.stdout.write(`\nSaved ${printable(saved.path)}. Its logs and outputs can hold attribute values.\n`);
  });
}

async function runList(repository: string, options: ListOptions): Promise<number> {
  const { damageOf, readHistory } = await import("../protocol/operator-client/history.ts");
  const { ApplyListing } = await import("../protocol/evidence/format.ts");
  return show(await readHistory(repository, options), (history) => {
    const applies = history.applies.map((apply) => ApplyListing.parse(apply));
    const rows = applies.map(({ at, stack, pull, by, outcome, plan, run }) => {
      return [at, stack, pull === null ? "" : `#${pull}`, by ?? "", outcome, plan ?? "", run];
    });
    if (options.json) printJson(applies);
    else printTable(["Time", "Stack", "Pull", "Who", "Outcome", "Plan", "Run"], rows);
    if (history.unknownStack !== null) printNotes([{ summary: history.unknownStack, remedy: "" }]);
    printNotes(damageOf(history));
  });
}

async function runKey({ all, json }: JsonOption & { all: boolean }): Promise<number> {
  const { publicKeys } = await import("../protocol/operator-client/evidence.ts");
  return show(await publicKeys(), (reply) => {
    const keys = reply.keys.slice(0, all ? undefined : 1);
    if (json) printJson(keys);
    else process.stdout.write(keys.join(""));
  });
}

async function runVerify(path: string, { key, json }: JsonOption & { key: string }): Promise<number> {
  const { checkEvidence } = await import("../protocol/evidence/files.ts");
  const checked = await checkEvidence(path, key);
  if (!checked.ok) {
    if (json) printJson({ verified: false, faults: checked.problems.map(({ summary }) => summary) });
    return refuse([...checked.problems, { summary: "The evidence does not verify.", remedy: "" }]);
  }
  if (json) printJson({ verified: true, manifest: checked.value });
  else {
    printManifest(checked.value);
    process.stdout.write("\nThe signature and every file verify.\n");
  }
  return 0;
}
