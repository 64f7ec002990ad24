import { existsSync } from "node:fs";
import { beneath, ENV_FILE, readEnvFile, variablesOf } from "../../config/environment/env-file.ts";
import { given, type Environment } from "../../config/environment/environment.ts";
import { typedCommand } from "../../config/environment/typed-command.ts";
import { joinNetwork } from "../../config/network/join.ts";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";

export const APP_VARIABLES = ["APP_ID", "WEBHOOK_SECRET", "PRIVATE_KEY", "GITHUB_CLIENT_ID", "GITHUB_CLIENT_SECRET"];

/** `.env.example` names a key file before there is one. */
export function appSettingsIn(environment: Environment): string[] {
  const keyPath = given(environment, "PRIVATE_KEY_PATH");
  const named = APP_VARIABLES.filter((name) => given(environment, name) !== undefined);
  return keyPath !== undefined && existsSync(keyPath) ? [...named, "PRIVATE_KEY_PATH"] : named;
}

/** The settings of `start` and `doctor`. From here on, this process uses the proxy that they name. */
export async function withEnvFile(environment: Environment): Promise<Checked<Environment>> {
  const merged = await overEnvFile(environment);
  return merged.ok ? joinNetwork(merged.value) : merged;
}

/** A server's or a worker's own environment takes nothing from a file, and no environment from another program's. */
async function overEnvFile(environment: Environment): Promise<Checked<Environment>> {
  const has = (variables: Environment, name: string): boolean => given(variables, name) !== undefined;
  const isWorkers =
    ["PLANLOCK_WORKER_TOKEN", "PLANLOCK_KEY"].some((name) => has(environment, name)) &&
    ["PLANLOCK_URL", "REDIS_URL"].every((name) => has(environment, name));
  if (has(environment, "APP_ID") || isWorkers) return { ok: true, value: environment };
  const text = await readEnvFile(ENV_FILE);
  if (!text.ok) return text;
  const file = variablesOf(text.value);
  const isPlanlocks = has(file, "APP_ID") || has(file, "PLANLOCK_KEY");
  return { ok: true, value: isPlanlocks ? beneath(environment, file) : environment };
}

export function whereToGetSettings(environment: Environment): Problem {
  const first = `${code(typedCommand("setup"))} registers one and writes them; see docs/guides/installation.md.`;
  const remedy = appSettingsIn(environment).length === 0 ? first : "docs/reference/server-settings.md lists them.";
  return { summary: "Planlock needs a GitHub App's settings.", remedy: `${remedy} \`npm run demo\` needs none.` };
}
