import { stat } from "node:fs/promises";
import { join } from "node:path";
import { ENV_FILE } from "../../config/environment/env-file.ts";
import {
  given,
  recordsDirectory,
  workerSettings,
  type Environment,
  type WorkerSettings,
} from "../../config/environment/environment.ts";
import { serverSettings, type ServerSettings } from "../../config/environment/server-settings.ts";
import { readOperatorFile, readOperatorSettings, type OperatorSettings } from "../../config/operator/operator.ts";
import type { Checked } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { privateRedisUrl } from "../../toolchain/private-redis.ts";
import { appSettingsIn, whereToGetSettings } from "../setup/saved-settings.ts";
import { passed, warning, type Finding } from "./finding.ts";

/** The installation, as the settings of the machine that the doctor runs on describe it. */
export type Patient = {
  environment: Environment;
  operator: OperatorSettings;
  /** `url` is undefined for a private Redis that is not running. */
  redis: { url: string | undefined; isPrivate: boolean };
} & ({ role: "server"; settings: ServerSettings } | { role: "worker"; settings: WorkerSettings });

export async function patientFrom(environment: Environment): Promise<Checked<Patient>> {
  const own = given(environment, "REDIS_URL");
  const hasApp = appSettingsIn(environment).length > 0;
  if (!hasApp && own !== undefined) {
    const settings = workerSettings(environment);
    if (!settings.ok) return settings;
    const operator = await readOperatorSettings(settings.value.operatorFile);
    if (!operator.ok) return operator;
    const redis = { url: own, isPrivate: false };
    return {
      ok: true,
      value: { role: "worker", settings: settings.value, environment, operator: operator.value, redis },
    };
  }
  if (!hasApp) return { ok: false, problems: [whereToGetSettings(environment)] };
  const settings = serverSettings({ ...environment, REDIS_URL: own ?? "redis://localhost" });
  if (!settings.ok) return settings;
  const operator = await readOperatorFile(settings.value.operatorFile);
  if (!operator.ok) return operator;
  const url = own ?? (await privateRedisUrl(join(recordsDirectory(environment), "redis")));
  const redis = { url, isPrivate: own === undefined };
  return {
    ok: true,
    value: { role: "server", settings: settings.value, environment, operator: operator.value, redis },
  };
}

export async function checkSettings(patient: Patient): Promise<Finding[]> {
  const findings = [
    passed(
      patient.role === "worker"
        ? "A worker's settings are valid."
        : `A server's settings are valid. The console is ${patient.settings.console ? "on" : "off"}.`,
    ),
  ];
  for (const file of [ENV_FILE, given(patient.environment, "PRIVATE_KEY_PATH") ?? []].flat()) {
    const mode = (await stat(file).catch(() => undefined))?.mode ?? 0;
    if ((mode & 0o004) !== 0)
      findings.push(warning(`Every user of this machine can read ${code(file)}.`, "Run `chmod 600` on it."));
  }
  return findings;
}
