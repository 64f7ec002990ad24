import { InvalidArgumentError, Option, type Command } from "commander";
import { AuditEvent } from "../domain/audit/audit.ts";
import { parsePosition, type Position } from "../protocol/audit/chain.ts";

/** The arguments of `planlock audit` and `planlock evidence`. */

export interface FilterOptions {
  pull?: number;
  stack?: string;
  person?: string;
  kind?: string[];
  since?: number;
  until?: number;
  json: boolean;
}

export interface VerifyOptions {
  file?: string;
  head?: Position;
  json: boolean;
}

const UNIT_MS: Readonly<Record<string, number>> = { m: 60_000, h: 3_600_000, d: 86_400_000 };
const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/i;

/** Times are UTC unless they say otherwise, as the tables print them. `dayMs` places a bare date within its day. */
export function parseTime(text: string, dayMs: number): number {
  const [, amount, unit = ""] = /^(\d{1,6})([mhd])$/.exec(text) ?? [];
  if (amount !== undefined) return Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0);
  const [, day = "", time, zone = "Z"] = MOMENT.exec(text) ?? [];
  const at = Date.parse(`${day}T${time ?? "00:00"}${zone.toUpperCase()}`);
  // `Date.parse` takes 30 February for a day in March.
  if (!Number.isNaN(at) && new Date(day).toISOString().startsWith(day)) return time === undefined ? at + dayMs : at;
  throw new InvalidArgumentError("Give a date, a time such as `2026-03-01T09:00Z`, or an age such as `12h` or `7d`.");
}

function parsePull(text: string): number {
  if (/^#?[1-9]\d{0,9}$/.test(text)) return Number(text.replace("#", ""));
  throw new InvalidArgumentError("Give a pull request's number.");
}

function parseKinds(text: string, earlier: string[] = []): string[] {
  const { kind } = AuditEvent.shape;
  const kinds = text.split(",").map((each) => each.trim().toLowerCase());
  if (kinds.every((each) => kind.safeParse(each).success)) return [...earlier, ...kinds];
  throw new InvalidArgumentError(`Choose from ${kind.options.join(", ")}.`);
}

function parseHead(text: string): Position {
  const position = parsePosition(text);
  if (position !== undefined) return position;
  throw new InvalidArgumentError("Give it as `planlock audit verify` prints it: a number, `:` and 64 hex digits.");
}

function withFilters(command: Command): Command {
  const time = (flags: string, description: string, dayMs: number): Option =>
    new Option(flags, description).argParser((text) => parseTime(text, dayMs));
  return command
    .option("--pull <number>", "only of this pull request", parsePull)
    .option("--stack <stack>", "only of this stack, directory or glob")
    .option("--person <login>", "only what this person did or approved")
    .addOption(time("--since <time>", "from this date, time or age, in UTC", 0))
    .addOption(time("--until <time>", "up to this time, or to the end of this date", 86_400_000));
}

async function exit(code: Promise<number>): Promise<void> {
  process.exitCode = await code;
}

export function addAuditCommands(program: Command): void {
  const audit = program.command("audit").description("list, export and verify the audit log");
  audit.addHelpText("after", "\n`planlock audit list --help` shows the filters.");
  withFilters(audit.command("list [owner/repo]", { isDefault: true }))
    .description("print every command, plan, approval, override and apply (the default)")
    .option("--kind <kinds>", "only these events, separated by commas", parseKinds)
    .option("--json", "print JSON Lines", false)
    .action(async (name: string | undefined, options: FilterOptions) =>
      exit((await import("./audit.ts")).runAudit(name, options)),
    );
  audit
    .command("export [owner/repo]")
    .description("print the whole log as JSON Lines that can be verified")
    .addOption(new Option("--json").hideHelp())
    .action(async (name: string | undefined) => exit((await import("./audit.ts")).runAuditExport(name)));
  audit
    .command("verify [owner/repo]")
    .description("check the chain and print its head; exits 1 on a fault")
    .option("--file <file>", "check an export, with no server")
    .option("--head <head>", "also require a head that was noted earlier", parseHead)
    .option("--json", "print JSON", false)
    .action(async (name: string | undefined, options: VerifyOptions) =>
      exit((await import("./audit-verify.ts")).runAuditVerify(name, options)),
    );
}

export function addEvidenceCommands(program: Command): void {
  const evidence = program.command("evidence").description("export and verify the signed record of one apply");
  evidence.addHelpText("after", "\nExample: planlock evidence acme/infra network --out proof.tar.gz");
  evidence
    .command("export [owner/repo] [apply]", { isDefault: true })
    .usage("[options] [owner/repo] <run | plan | stack>")
    .description("save an apply's evidence, by its run, its plan, or a stack for its latest (the default)")
    .option("--out <path>", "a new directory, or a file that ends in .tar.gz; default: evidence-RUN")
    .option("--json", "print JSON", false)
    .action(async (first: string | undefined, second: string | undefined, options: { out?: string; json: boolean }) => {
      return exit((await import("./evidence.ts")).runEvidence(first, second, options));
    });
  withFilters(evidence.command("list [owner/repo]"))
    .description("list the applies, newest first")
    .option("--json", "print JSON", false)
    .action(async (name: string | undefined, options: FilterOptions) =>
      exit((await import("./evidence.ts")).runEvidenceList(name, options)),
    );
  evidence
    .command("key")
    .description("print the public key that an auditor needs")
    .option("--all", "also those of the older keys in the server's PLANLOCK_KEY", false)
    .option("--json", "print JSON", false)
    .action(async (options: { all: boolean; json: boolean }) =>
      exit((await import("./evidence.ts")).runEvidenceKey(options)),
    );
  evidence
    .command("verify <path>")
    .description("check an export, with no server and no PLANLOCK_KEY; exits 1 on a fault")
    .requiredOption("--key <file>", "the public key, from the operator and not from the export")
    .option("--json", "print JSON", false)
    .action(async (path: string, options: { key: string; json: boolean }) =>
      exit((await import("./evidence.ts")).runEvidenceVerify(path, options)),
    );
}
