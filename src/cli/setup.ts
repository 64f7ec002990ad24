import { InvalidArgumentError, type Command } from "commander";
import type { SetupOptions } from "../server/setup/setup.ts";
import { exitWith } from "./shared/command.ts";
import { printLine, printNotes, printProblems, show } from "./shared/output.ts";
import { withStopSignal } from "./shared/signals.ts";

export function register(program: Command): void {
  program
    .command("setup")
    .description("register a private GitHub App, on a page in your browser, and write its settings")
    .option("--url <address>", "where people and GitHub reach Planlock (default: PLANLOCK_URL, or ask)")
    .option("--org <name>", "the organisation that owns the repositories (default: ask)")
    .option("--webhook-url <address>", "where GitHub reaches it, if that differs")
    .option("--file <path>", "the env file to add the settings to", ".env")
    .option("--port <n>", "the page's port; 0 takes a free one", parsePort, 0)
    .option("--code <address>", "finish a set-up that was cut short, with the address that GitHub sent you back to")
    .action(exitWith(runSetup));
}

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a port from 0 to 65535.");
}

export async function runSetup(options: SetupOptions): Promise<number> {
  const { setUp } = await import("../server/setup/setup.ts");
  // No signal ends the process between GitHub's one answer and its being saved.
  const result = await withStopSignal((stop) => setUp(options, { printLine, printNotes, printProblems }, stop));
  return show(result, (saved) => (saved ? 0 : 1));
}
