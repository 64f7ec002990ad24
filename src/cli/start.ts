import { createInterface } from "node:readline";
import type { Command } from "commander";
import { runSetup } from "./setup.ts";
import { concurrencyOption, exitWith } from "./shared/command.ts";
import { refuse } from "./shared/output.ts";

export function register(program: Command): void {
  program
    .command("start")
    .description("run a server and a worker, with their own database and Redis unless you name yours")
    .addOption(concurrencyOption())
    .action(exitWith(runStart));
}

async function runStart(options: { concurrency: number }): Promise<number> {
  const { appSettingsIn, withEnvFile } = await import("../server/setup/saved-settings.ts");
  const environment = await withEnvFile(process.env);
  if (!environment.ok) return refuse(environment.problems);
  if (appSettingsIn(environment.value).length === 0 && (await wantsSetup())) {
    const { ENV_FILE } = await import("../config/environment/env-file.ts");
    if ((await runSetup({ file: ENV_FILE, port: 0, starting: true })) !== 0) return 1;
    // The first sweep, which finds the pull requests that are already open, runs as the server starts.
    const answer = await ask("\nPress Enter once the App is installed, to start Planlock. ");
    return answer === undefined ? 1 : runStart(options);
  }
  Object.assign(process.env, environment.value);
  return (await import("./services/single-machine.ts")).runSingleMachine(options);
}

/** Only a person at a terminal is asked: a service with no settings fails, and serves no page. */
async function wantsSetup(): Promise<boolean> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) return false;
  const answer = await ask("Planlock has no settings yet. Register a GitHub App now? [Y/n] ");
  return answer !== undefined && /^(y|yes|)$/i.test(answer.trim());
}

/** Undefined after Ctrl-C or Ctrl-D. */
function ask(question: string): Promise<string | undefined> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  return new Promise((resolve) => {
    terminal.once("close", () => resolve(undefined));
    terminal.question(question, (answer) => {
      resolve(answer);
      terminal.close();
    });
  });
}
