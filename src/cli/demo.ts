import { Option, type Command } from "commander";
import type { DemoOptions } from "../demo/demo.ts";
import { exitWith } from "./shared/command.ts";
import { show } from "./shared/output.ts";
import { exitSoon, INTERRUPTED, stopRequested } from "./shared/signals.ts";

export function register(program: Command): void {
  program
    .command("demo")
    .description("walk a pull request through Planlock, against a local stand-in for GitHub")
    .option("--serve", "stay up, with a pull request and the console to try in a browser")
    .addOption(
      new Option("--stand-in", "run the stand-in alone, to try setup, start and doctor against").conflicts("serve"),
    )
    .action(exitWith(run));
}

async function run(options: DemoOptions): Promise<number> {
  const { runDemo } = await import("../demo/demo.ts");
  return show(await runDemo(options, stopRequested).finally(exitSoon), (end) => (end === "finished" ? 0 : INTERRUPTED));
}
