import { randomBytes } from "node:crypto";
import { constants, existsSync } from "node:fs";
import { access, realpath } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { beneath, readEnvFile, variablesOf, withVariables } from "../../config/environment/env-file.ts";
import { given, operatorAccess, type Environment } from "../../config/environment/environment.ts";
import { githubAddresses } from "../../config/environment/server-settings.ts";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";
import { APP_VARIABLES, appSettingsIn } from "./saved-settings.ts";

/** Given to `setup` alone, these would be missing at the next start. */
const CARRIED = ["GHE_HOST", "GHE_PROTOCOL", "PORT", "PLANLOCK_URL", "PLANLOCK_CONFIG", "PLANLOCK_DATA_DIR"];
const KEY_FILE = "private-key.pem";

/** Where a new App's settings go. */
export interface Destination {
  /** With links followed, so that replacing it keeps them. */
  file: string;
  /** As `PRIVATE_KEY_PATH` names it. No file is there yet. */
  keyPath: string;
  /** The environment over the file. */
  environment: Environment;
  /** What is written beside the App's own settings. */
  variables: Record<string, string>;
  apiUrl: string;
  gitUrl: string;
}

function freeKeyPath(file: string): string {
  const directory = dirname(file) === process.cwd() ? "." : dirname(file);
  const name = existsSync(join(directory, KEY_FILE)) ? `private-key-${randomBytes(4).toString("hex")}.pem` : KEY_FILE;
  return `${directory}/${name}`;
}

/** Everything that could go wrong in saving is looked at here, before GitHub gives out what it gives only once. */
export async function destinationFor(named: string, environment: Environment): Promise<Checked<Destination>> {
  const file = await realpath(named).catch(() => resolve(named));
  const text = await readEnvFile(file);
  if (!text.ok) return text;
  const saved = variablesOf(text.value);
  for (const [place, variables] of [
    [code(named), saved],
    ["The environment", environment],
  ] as const) {
    const names = appSettingsIn(variables).map(code).join(", ");
    if (names === "") continue;
    const remedy = "`planlock doctor` checks them. To register another App, take them away first, or use `--file`.";
    return refusal(`${place} already has an App's settings, which set-up never replaces: ${names}.`, remedy);
  }

  const merged = beneath(environment, saved);
  const github = githubAddresses(merged);
  if (!github.ok) return github;
  const keyPath = given(merged, "PRIVATE_KEY_PATH") ?? freeKeyPath(file);
  const variables: Record<string, string> = { PRIVATE_KEY_PATH: keyPath };
  for (const name of CARRIED) {
    const value = given(merged, name);
    if (value !== undefined) variables[name] = value;
  }
  const key = given(merged, "PLANLOCK_KEY");
  if (key === undefined) variables.PLANLOCK_KEY = randomBytes(32).toString("hex");
  const keys = operatorAccess({ PLANLOCK_KEY: key ?? variables.PLANLOCK_KEY });
  if (!keys.ok) return keys;

  const trial = withVariables(text.value, { ...variables, ...Object.fromEntries(APP_VARIABLES.map((n) => [n, "1"])) });
  if (!trial.ok) return { ok: false, problems: trial.problems.map((problem) => ({ ...problem, file: named })) };
  for (const path of [file, keyPath]) {
    try {
      await access(`${dirname(path)}/`, constants.W_OK);
    } catch (error) {
      const remedy = "Create its directory, and run set-up as a user who can write there.";
      return refusal(`${code(path)} cannot be written: ${messageOf(error)}`, remedy);
    }
  }
  return { ok: true, value: { file, keyPath, environment: merged, variables, ...github.value } };
}
