import { stat } from "node:fs/promises";
import { join } from "node:path";
import { withDefaultDatabase } from "../../config/environment/database-address.ts";
import { ENV_FILE } from "../../config/environment/env-file.ts";
import {
  given,
  recordsDirectory,
  strayKey,
  workerSettings,
  type Environment,
  type WorkerSettings,
} from "../../config/environment/environment.ts";
import { serverSettings, type ServerSettings } from "../../config/environment/server-settings.ts";
import { readOperatorFile, readOperatorSettings, type OperatorSettings } from "../../config/operator/operator.ts";
import type { Checked } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { privateRedisUrl } from "../../toolchain/private-redis.ts";
import { appSettingsIn, whereToGetSettings, withEnvFile } from "../setup/saved-settings.ts";
import { failed, passed, warning, type Finding } from "./finding.ts";

/** The settings of the machine that the doctor runs on, which is a server's or a worker's. */
export type LocalSetup = {
  environment: Environment;
  operator: OperatorSettings;
  /** `url` is undefined for a private Redis that is not running. */
  redis: { url: string | undefined; isPrivate: boolean };
} & Role;

type Role = { role: "server"; settings: ServerSettings } | { role: "worker"; settings: WorkerSettings };

/** A server may be that of `planlock start`, which needs no `DATABASE_URL` or `REDIS_URL`. */
function roleOf(environment: Environment, hasApp: boolean): Checked<Role> {
  if (!hasApp) {
    const settings = workerSettings(environment);
    return settings.ok ? { ok: true, value: { role: "worker", settings: settings.value } } : settings;
  }
  const settings = serverSettings({
    ...withDefaultDatabase(environment),
    REDIS_URL: given(environment, "REDIS_URL") ?? "redis://localhost",
  });
  return settings.ok ? { ok: true, value: { role: "server", settings: settings.value } } : settings;
}

export async function readLocalSetup(inherited: Environment): Promise<Checked<LocalSetup>> {
  const loaded = await withEnvFile(inherited);
  if (!loaded.ok) return loaded;
  const environment = loaded.value;
  const own = given(environment, "REDIS_URL");
  const hasApp = appSettingsIn(environment).length > 0;
  if (!hasApp && own === undefined) return { ok: false, problems: [whereToGetSettings(environment)] };
  const role = roleOf(environment, hasApp);
  if (!role.ok) return role;
  const operator = await (hasApp ? readOperatorFile : readOperatorSettings)(role.value.settings.operatorFile);
  if (!operator.ok) return operator;
  const url = own ?? (await privateRedisUrl(join(recordsDirectory(environment), "redis")));
  const redis = { url, isPrivate: own === undefined };
  return { ok: true, value: { ...role.value, environment, operator: operator.value, redis } };
}

export async function checkSettings(setup: LocalSetup): Promise<Finding[]> {
  const findings = [
    passed(
      setup.role === "worker"
        ? "A worker's settings are valid."
        : `A server's settings are valid. The console is ${setup.settings.console ? "on" : "off"}.`,
    ),
  ];
  const stray = setup.role === "worker" ? strayKey(setup.environment) : undefined;
  if (stray !== undefined) findings.push(failed(stray.summary, stray.remedy));
  for (const file of [ENV_FILE, given(setup.environment, "PRIVATE_KEY_PATH") ?? []].flat()) {
    const mode = (await stat(file).catch(() => undefined))?.mode ?? 0;
    if ((mode & 0o004) !== 0)
      findings.push(warning(`Every user of this machine can read ${code(file)}.`, "Run `chmod 600` on it."));
  }
  return findings;
}
