#!/usr/bin/env node
import { Command, InvalidArgumentError, Option } from "commander";
import { z } from "zod";
import { planlockVersion } from "../config/version.ts";
import { DEFAULT_POOL, PoolName } from "../domain/stacks/stack.ts";
import { messageOf, printable } from "../domain/text/text.ts";
import type { DoctorOptions } from "./doctor.ts";
import type { FreezeOptions } from "./freeze.ts";
import { addAuditCommands, addEvidenceCommands } from "./record-commands.ts";
import type { SetupOptions } from "./setup.ts";
import type { Candidate } from "../engine/conformance.ts";

const MAX_CONCURRENCY = 64;

function parseConcurrency(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_CONCURRENCY) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_CONCURRENCY}.`);
}

function parsePool(text: string): string {
  if (PoolName.safeParse(text).success) return text;
  throw new InvalidArgumentError("Use up to 40 lower-case letters, digits, `_` and `-`.");
}

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a port from 0 to 65535.");
}

function parseWait(text: string): number {
  if (/^[1-9]\d{0,2}$/.test(text) && Number(text) <= 300) return Number(text);
  throw new InvalidArgumentError("Give a whole number of seconds from 1 to 300.");
}

function parseMeta(text: string): Candidate["meta"] {
  try {
    return z.record(z.string(), z.json()).parse(JSON.parse(text));
  } catch {
    throw new InvalidArgumentError('Give a JSON object, such as {"role": "deploy"}.');
  }
}

function concurrencyOption(): Option {
  return new Option("--concurrency <n>", "how many runs at a time").argParser(parseConcurrency).default(2);
}

/** Each command is imported only when it runs, so that the quick ones start quickly. */
function exitWith<Arguments extends unknown[]>(
  run: (...all: Arguments) => Promise<number>,
): (...all: Arguments) => Promise<void> {
  return async (...all) => {
    process.exitCode = await run(...all);
  };
}

const cwd = process.cwd();
const program = new Command("planlock")
  .description("Plans OpenTofu and Terraform pull requests, and applies exactly the plan that was approved.")
  .version(planlockVersion())
  .showHelpAfterError("Run `planlock --help` to see the commands.");

program.hook("preAction", async () => (await import("../config/network/proxied-fetch.ts")).useProxy(process.env));

program.commandsGroup("Run an installation:");
program
  .command("setup")
  .description("register a private GitHub App, on a page in your browser, and write its settings")
  .option("--url <address>", "where people and GitHub reach Planlock (default: PLANLOCK_URL, or ask)")
  .option("--org <name>", "the organisation that owns the repositories (default: ask)")
  .option("--webhook-url <address>", "where GitHub reaches it, if that differs")
  .option("--file <path>", "the env file to add the settings to", ".env")
  .option("--port <n>", "the page's port; 0 takes a free one", parsePort, 0)
  .option("--code <address>", "finish a set-up that was cut short, with the address that GitHub sent you back to")
  .action(exitWith(async (options: SetupOptions) => (await import("./setup.ts")).runSetup(options)));
program
  .command("start")
  .description("run a server and a worker, with a private Redis when REDIS_URL is unset")
  .addOption(concurrencyOption())
  .action(exitWith(async (options: { concurrency: number }) => (await import("./start.ts")).runStart(options)));
program
  .command("doctor [owner/repo]")
  .description("check the App, branch protection, Redis, storage and workers; exits 1 when a check fails")
  .option("--json", "print JSON", false)
  .option("--live", "instead, try what Planlock assumes of GitHub, with a throwaway pull request in that repository")
  .option("--wait <seconds>", "with --live, how long any one step may take (default: 30)", parseWait)
  .action(
    exitWith(async (name: string | undefined, options: DoctorOptions) =>
      (await import("./doctor.ts")).runDoctor(name, options),
    ),
  );
program
  .command("server")
  .description("answer webhooks and keep the records")
  .action(exitWith(async () => (await import("./server.ts")).runServer()));
program
  .command("worker")
  .description("find stacks, plan and apply")
  .addOption(concurrencyOption())
  .option("--pool <name>", "take the runs of stacks with this `pool`", parsePool, DEFAULT_POOL)
  .action(
    exitWith(async (options: { concurrency: number; pool: string }) =>
      (await import("./worker.ts")).runWorker(options),
    ),
  );
program
  .command("demo")
  .description("walk a pull request through Planlock, against a local stand-in for GitHub")
  .option("--serve", "stay up, with a pull request and the console to try in a browser")
  .addOption(
    new Option("--stand-in", "run the stand-in alone, to try setup, start and doctor against").conflicts("serve"),
  )
  .action(
    exitWith(async (options: { serve?: true; standIn?: true }) => (await import("../demo/demo.ts")).runDemo(options)),
  );

program.commandsGroup("Work on a repository:");
program
  .command("validate [file]")
  .description("check a planlock.yml")
  .action(exitWith(async (file: string | undefined) => (await import("./validate.ts")).runValidate({ file, cwd })));
program
  .command("stacks")
  .description("list the stacks under the current directory")
  .option("--json", "print JSON", false)
  .action(exitWith(async ({ json }: { json: boolean }) => (await import("./stacks.ts")).runStacks({ json, cwd })));
program
  .command("affected")
  .description("list the stacks that a change affects, and why")
  .option("--json", "print JSON", false)
  .addOption(new Option("--base <ref>", "compare with this branch or commit").conflicts("files"))
  .option("--files <file...>", "take these files as changed")
  .action(
    exitWith(async (options: { json: boolean; base?: string; files?: string[] }) =>
      (await import("./affected.ts")).runAffected({ ...options, cwd }),
    ),
  );
program
  .command("plan [stack...]")
  .description("plan on this machine, with the same table and limit; exits 1 when blocked")
  .action(exitWith(async (stacks: string[]) => (await import("./plan.ts")).runPlan({ stacks, cwd })));
program
  .command("import-atlantis [file]")
  .description("print the planlock.yml for an atlantis.yaml; what is not carried over goes to standard error")
  .action(
    exitWith(async (file: string | undefined) =>
      (await import("./import-atlantis.ts")).runImportAtlantis({ file, cwd }),
    ),
  );

program.commandsGroup("Replace how the binary is run:");
const engine = program.command("engine").description("serve a reference engine, or check your own");
engine
  .command("opentofu")
  .description("serve the engine protocol, and run `tofu`")
  .action(() => import("../engine/bin/opentofu.ts").then(() => {}));
engine
  .command("terraform")
  .description("serve the engine protocol, and run `terraform`")
  .action(() => import("../engine/bin/terraform.ts").then(() => {}));
engine
  .command("check <source>")
  .description("run the conformance suite against the engine in this file")
  .addOption(new Option("--type <type>", "how it is loaded").choices(["rpc", "shared"]).default("rpc"))
  .option("--binary <name>", "what it is asked to run", "tofu")
  .option("--meta <json>", "its settings, as a JSON object", parseMeta)
  .action(
    exitWith(async (source: string, options: Omit<Candidate, "source">) =>
      (await import("./engine.ts")).runEngineCheck({ ...options, source }),
    ),
  );

program.commandsGroup("Operate an installation (with PLANLOCK_URL and PLANLOCK_KEY):");
program
  .command("logs <run>")
  .description("print a run's log; a plan's id is that of its run")
  .action(exitWith(async (run: string) => (await import("./operate.ts")).runLogs(run)));
program
  .command("inventory [owner/repo]")
  .description("list each stack with its applied version, hold, drift and outputs")
  .option("--check", "first check the stacks that have a `drift` schedule", false)
  .option("--json", "print JSON", false)
  .action(
    exitWith(async (name: string | undefined, options: { json: boolean; check: boolean }) =>
      (await import("./inventory.ts")).runInventory(name, options),
    ),
  );
program
  .command("rollback <stack> [owner/repo]")
  .description("open a pull request, as you, that restores a stack's previous applied version")
  .option("--to <version>", "go back to what this plan or pull request applied")
  .option("--dry-run", "only show what it would change", false)
  .option("--json", "print JSON", false)
  .action(
    exitWith(
      async (stack: string, repository: string | undefined, options: { to?: string; dryRun: boolean; json: boolean }) =>
        (await import("./rollback.ts")).runRollback({ ...options, stack, repository, cwd }),
    ),
  );
program
  .command("errored-state <run> <file>")
  .description("save the state that an apply could not write to its backend")
  .action(exitWith(async (run: string, file: string) => (await import("./operate.ts")).runErroredState(run, file)));
program
  .command("freeze [owner/repo]")
  .description("stop applies during an incident, or lift or list such freezes")
  .option("--reason <text>", "freeze, and show this on the pull requests")
  .option("--for <time>", "end by itself after a time such as 2h (default: until lifted)")
  .option("--stacks <globs...>", "only these stacks (default: all)")
  .option("--name <name>", "its name (default: incident)")
  .option("--lift [name]", "lift a freeze")
  .option("--list", "list the freezes that operators have set", false)
  .option("--by <name>", "who the audit log names (default: $USER)")
  .option("--json", "print JSON", false)
  .action(
    exitWith(async (name: string | undefined, options: FreezeOptions) =>
      (await import("./freeze.ts")).runFreeze(name, options),
    ),
  );
program
  .command("outputs [owner/repo]")
  .description("print the outputs that each stack's last apply recorded")
  .option("--json", "print JSON", false)
  .action(
    exitWith(async (name: string | undefined, { json }: { json: boolean }) =>
      (await import("./operate.ts")).runOutputs(name, json),
    ),
  );
addAuditCommands(program);
addEvidenceCommands(program);

// A reader that has had enough, such as `head`, is no fault.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  await program.parseAsync();
} catch (error) {
  process.stderr.write(`${messageOf(error).split("\n").map(printable).join("\n")}\n`);
  process.exit(1);
}
