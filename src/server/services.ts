import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { ServerSettings } from "../config/environment/server-settings.ts";
import type { WorkerToken } from "../config/environment/worker-token.ts";
import { admission } from "../config/operator/allowlist.ts";
import type { OperatorSettings } from "../config/operator/operator.ts";
import { logFields } from "../domain/runs/log-fields.ts";
import type { Repository } from "../domain/stacks/repository.ts";
import type { Artifacts } from "../protocol/artifacts/artifacts.ts";
import type { DatabaseBlobs } from "./blobs/database-blobs.ts";
import type { Pauses } from "./budgets/pauses.ts";
import type { WriteBudget } from "./budgets/write-budget.ts";
import type { Database } from "./database/database.ts";
import type { DatabaseHealth } from "./database/health.ts";
import type { SharedRules } from "./github/branch-rules/branch-rules.ts";
import type { GitHubApp, RepositoryApi } from "./github/client/app.ts";
import type { Ancestry } from "./github/reads/ancestry.ts";
import type { Meters } from "./metrics/meters.ts";
import type { RunQueue } from "./queue/runs.ts";
import type { Store } from "./store/store.ts";

export interface Services {
  settings: ServerSettings;
  operator: OperatorSettings;
  database: Database;
  health: DatabaseHealth;
  blobs: DatabaseBlobs;
  redis: Redis;
  store: Store;
  pauses: Pauses;
  writeBudget: WriteBudget;
  artifacts: Artifacts;
  app: GitHubApp;
  ancestry: Ancestry;
  sharedRules: SharedRules;
  runs: RunQueue;
  log: Logger;
  meters: Meters;
  ownWorkerToken: WorkerToken;
}

/** The services for work on one repository. */
export interface RepoServices extends Services {
  github: RepositoryApi;
}

/** The only way to a repository on GitHub, so that one which the operator has not listed is never touched. */
export function admit(services: Services, repository: Repository): RepoServices | undefined {
  const admitted = admission(services.operator, repository);
  return admitted && { ...services, github: services.app.repository(repository, admitted) };
}

/** A log whose lines name the repository and the pull request. With the database away, the subject's key stands for the name. */
export async function logAbout({ store, log }: Pick<Services, "store" | "log">, subject: string): Promise<Logger> {
  const repository = await store.repositories.byId(Number.parseInt(subject, 10)).catch(() => undefined);
  return log.child(logFields(repository, subject));
}

/** Undefined while the console is off. */
export function consoleUrl({ settings }: Pick<Services, "settings">, path: string): string | undefined {
  return settings.console && settings.console.url + path;
}
