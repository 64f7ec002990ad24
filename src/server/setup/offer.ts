import { createInterface } from "node:readline";
import { beneath, ENV_FILE, readEnvFile, variablesOf } from "../../config/environment/env-file.ts";
import { given, type Environment } from "../../config/environment/environment.ts";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { typedCommand } from "../../cli/invocation.ts";
import { joinNetwork } from "../../cli/network.ts";
import { appSettingsIn } from "./destination.ts";

/** The settings of `start` and `doctor`. From here on, this process uses the proxy that they name. */
export async function withEnvFile(environment: Environment): Promise<Checked<Environment>> {
  const merged = await overEnvFile(environment);
  return merged.ok ? joinNetwork(merged.value) : merged;
}

/** A server's or a worker's own environment takes nothing from a file, and no environment from another program's. */
async function overEnvFile(environment: Environment): Promise<Checked<Environment>> {
  const has = (variables: Environment, name: string): boolean => given(variables, name) !== undefined;
  const isWorkers = ["PLANLOCK_KEY", "PLANLOCK_URL", "REDIS_URL"].every((name) => has(environment, name));
  if (has(environment, "APP_ID") || isWorkers) return { ok: true, value: environment };
  const text = await readEnvFile(ENV_FILE);
  if (!text.ok) return text;
  const file = variablesOf(text.value);
  const isPlanlocks = has(file, "APP_ID") || has(file, "PLANLOCK_KEY");
  return { ok: true, value: isPlanlocks ? beneath(environment, file) : environment };
}

export function whereToGetSettings(environment: Environment): Problem {
  const first = `${code(typedCommand("setup"))} registers one and writes them; see docs/guides/installation.md.`;
  const remedy = appSettingsIn(environment).length === 0 ? first : "docs/guides/installation.md lists them.";
  return { summary: "Planlock needs a GitHub App's settings.", remedy: `${remedy} \`npm run demo\` needs none.` };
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

/** Only a person at a terminal is asked: a service with no settings fails, and serves no page. */
export async function offerSetup(environment: Environment): Promise<"not taken" | "done" | "stopped"> {
  if (appSettingsIn(environment).length > 0 || !process.stdin.isTTY || !process.stdout.isTTY) return "not taken";
  const answer = await ask("Planlock has no settings yet. Register a GitHub App now? [Y/n] ");
  if (answer === undefined || !/^(y|yes|)$/i.test(answer.trim())) return "not taken";
  const { runSetup } = await import("../../cli/setup.ts");
  if ((await runSetup({ file: ENV_FILE, port: 0, starting: true })) !== 0) return "stopped";
  // The first sweep, which finds the pull requests that are already open, runs as the server starts.
  return (await ask("\nPress Enter once the App is installed, to start Planlock. ")) === undefined ? "stopped" : "done";
}
