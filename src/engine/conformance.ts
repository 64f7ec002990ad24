import { doesNotMatch, equal, match, ok } from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Candidate, type Said, type Trial, tryOut } from "./trial.ts";

export type { Candidate } from "./trial.ts";

export interface Check {
  name: string;
  /** Rejects with what is wrong. */
  run: () => Promise<void>;
}

function exits({ code, stderr }: Said, expected: number, what: string): void {
  equal(code, expected, `${what} must give exit code ${expected}, and gave ${code}.\n${stderr}`);
}

const AWKWARD = `two  words, "quotes", $HOME; é€😀`;
/** Long enough to arrive in pieces, which are cut inside its characters. */
const LONG = "é€😀".repeat(30_000);

const ECHO = `
variable "argument" {}
variable "environment" {}
resource "terraform_data" "one" {}
output "echo" { value = [var.argument, var.environment, "${LONG}"] }
`;

async function savedPlan({ directory, run }: Trial): Promise<void> {
  const plan = join(directory, "saved plan");
  const planned = await run(
    ["plan", "-input=false", "-detailed-exitcode", `-out=${plan}`, `-var=argument=${AWKWARD}`],
    {
      env: { TF_VAR_environment: `${AWKWARD}\n` },
    },
  );
  exits(planned, 2, "A plan with changes and -detailed-exitcode");
  ok(existsSync(plan), "The plan file must be at the path that -out names when the command ends.");
  const applied = await run(["apply", "-json", plan]);
  exits(applied, 0, "Applying a saved plan");
  const lines = applied.stdout.trimEnd().split("\n");
  ok(
    lines.every((line) => line.startsWith('{"@') && line.endsWith("}")),
    "Standard output must be the binary's alone, unchanged. Use `log` for the engine's own words.",
  );
  const echo: unknown = JSON.parse(lines.at(-1) ?? "").outputs?.echo?.value;
  const [argument, environment, long] = Array.isArray(echo) ? echo : [];
  equal(argument, AWKWARD, "Arguments must reach the binary unchanged.");
  equal(environment, `${AWKWARD}\n`, "The request's environment must reach the binary unchanged.");
  ok(long === LONG, "Long output must arrive whole, decoded as UTF-8 across its pieces.");
}

async function failure({ run }: Trial): Promise<void> {
  const failed = await run(["plan", "-input=false", "-no-color"]);
  exits(failed, 1, "A plan of broken code");
  match(failed.stderr, /undeclared input variable/, "The binary's standard error must arrive as standard error.");
  doesNotMatch(failed.stdout, /undeclared input variable/, "Standard error must stay out of standard output.");
}

const SLOW = `
resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "echo under$((1 + 1))way; exec sleep 20" }
}
`;

async function interrupt({ run }: Trial): Promise<void> {
  const applied = await run(["apply", "-auto-approve", "-no-color"], { interruptAt: /under2way/ });
  const said = applied.stdout + applied.stderr;
  match(said, /Interrupt received/, "Output must arrive while the binary runs, and an interrupt must reach it.");
  doesNotMatch(said, /Two interrupts received/, "An interrupt must reach the binary only once.");
  exits(applied, 1, "An interrupted apply");
}

const DOOMED = `
resource "terraform_data" "doomed" {
  provisioner "local-exec" { command = "kill -KILL $PPID" }
}
`;

async function killed({ run }: Trial): Promise<void> {
  const { code, stdout } = await run(["apply", "-auto-approve", "-no-color"], { mayFail: true });
  match(stdout, /doomed: Creating/, "What the binary printed before it was killed must arrive.");
  ok(
    code === null || code > 2,
    `A binary that dies by a signal has no exit code, and the engine gave ${code}. It must fail, or give a code above 2.`,
  );
}

const LEAK = `
variable "leak" { default = "no" }
output "leaked" { value = var.leak }
`;

async function ownEnvironment({ run }: Trial): Promise<void> {
  const planned = await run(["plan", "-input=false", "-no-color"], { own: { TF_VAR_leak: "yes" } });
  exits(planned, 0, "A plan without -detailed-exitcode");
  const rule = "The request's environment is the binary's whole one. The engine's own must not be added to it.";
  ok(planned.stdout.includes('leaked = "no"'), rule);
}

/** What Planlock relies on in an engine, tried with the real binary and no provider. It suits any test runner. */
export function conformanceSuite(candidate: Candidate): Check[] {
  const check = (name: string, hcl: string, trial: (trial: Trial) => Promise<void>): Check => ({
    name,
    run: () => tryOut(candidate, hcl, trial),
  });
  return [
    check("plans and applies a saved plan, with arguments, environment and output intact", ECHO, savedPlan),
    check("reports a failure, with standard error kept apart", 'output "broken" { value = var.missing }\n', failure),
    check("streams output, and passes an interrupt on once", SLOW, interrupt),
    check("does not take a killed binary for one that ended in order", DOOMED, killed),
    check("keeps its own environment from the binary", LEAK, ownEnvironment),
  ];
}
