import { once } from "node:events";
import { Option, type Command } from "commander";
import type { ChainCheck } from "../protocol/audit/chain-check.ts";
import type { AuditEntry, Position } from "../protocol/audit/chain.ts";
import type { AuditFilter } from "../protocol/operator-client/audit.ts";
import { withFilters } from "./shared/audit-filters.ts";
import { exitWith, exitWithRepository, inRepository, type JsonOption } from "./shared/command.ts";
import { printNotes, printTable, refuse, show } from "./shared/output.ts";

type ListOptions = AuditFilter & JsonOption;

interface VerifyOptions {
  file?: string;
  head?: Position;
  json: boolean;
}

export function register(program: Command): void {
  const audit = program.command("audit").description("list, export and verify the audit log");
  audit.addHelpText("after", "\n`planlock audit list --help` shows the filters.");
  let parsers: typeof import("./shared/audit-parsers.ts");
  audit.hook("preSubcommand", async () => void (parsers = await import("./shared/audit-parsers.ts")));
  withFilters(audit.command("list [owner/repo]", { isDefault: true }))
    .description("print every command, plan, approval, override and apply (the default)")
    .option("--kind <kinds>", "only these events, separated by commas", (text, earlier?: string[]) =>
      parsers.parseKinds(text, earlier),
    )
    .option("--json", "print JSON Lines", false)
    .action(exitWithRepository(runList));
  audit
    .command("export [owner/repo]")
    .description("print the whole log as JSON Lines that can be verified")
    .addOption(new Option("--json").hideHelp())
    .action(exitWithRepository(runExport));
  audit
    .command("verify [owner/repo]")
    .description("check the chain and print its head; exits 1 on a fault")
    .option("--file <file>", "check an export, with no server")
    .option("--head <head>", "also require a head that was noted earlier", (text) => parsers.parseHead(text))
    .option("--json", "print JSON", false)
    .action(exitWith(runVerify));
}

async function printLines(lines: readonly string[]): Promise<void> {
  if (!process.stdout.write(lines.map((line) => `${line}\n`).join(""))) await once(process.stdout, "drain");
}

function auditRow({ seq, at, pull, kind, actor, stackId, planId, runId, detail }: AuditEntry): string[] {
  return [
    String(seq),
    new Date(at).toISOString(),
    pull === null ? "" : `#${pull}`,
    kind,
    actor ?? "",
    stackId ?? "",
    runId ?? planId ?? "",
    detail ?? "",
  ];
}

async function runList(repository: string, options: ListOptions): Promise<number> {
  const { listEntries } = await import("../protocol/operator-client/audit.ts");
  const rows: string[][] = [];
  const listed = await listEntries(repository, options, async (entries) => {
    if (options.json) await printLines(entries.map((entry) => JSON.stringify(entry)));
    else rows.push(...entries.map(auditRow));
  });
  return show(listed, ({ unreadable, unknownStack }) => {
    if (!options.json) printTable(["Entry", "Time", "Pull", "Event", "Who", "Stack", "Plan or run", "Detail"], rows);
    if (unknownStack !== null) printNotes([{ summary: unknownStack, remedy: "" }]);
    if (unreadable === 0) return 0;
    const summary = `The server cannot read ${unreadable} of the log's entries, so they are not listed.`;
    return refuse([{ summary, remedy: "Run `planlock audit verify`. If a newer release wrote them, upgrade." }]);
  });
}

async function runExport(repository: string): Promise<number> {
  const { exportLog } = await import("../protocol/operator-client/audit.ts");
  return show(await exportLog(repository, printLines), () => 0);
}

async function runVerify(named: string | undefined, options: VerifyOptions): Promise<number> {
  const { file, head } = options;
  if (named !== undefined && file !== undefined)
    return refuse([{ summary: "It is not clear what to verify.", remedy: "Give `OWNER/REPO` or `--file`, not both." }]);
  const { chainKeys, checkLive } = await import("../protocol/operator-client/audit.ts");
  const { checkFile } = await import("../protocol/audit/export-file.ts");
  const { printVerdict } = await import("./views/audit-verdict.ts");
  const keys = chainKeys();
  if (!keys.ok) return refuse(keys.problems);
  const print = (check: ChainCheck): number => printVerdict(check, options);
  if (file !== undefined) return show(await checkFile(keys.value, file, head), print);
  return inRepository(named, async (repository) => show(await checkLive(keys.value, repository, head), print));
}
