import type { Logger } from "pino";
import type { Artifacts } from "../bundles/artifacts.ts";
import type { ServerSettings } from "../config/environment.ts";
import type { GitHubApp } from "../github/app.ts";
import type { RunQueue } from "../queue/runs.ts";
import type { Store } from "../store/store.ts";

export interface Services {
  settings: ServerSettings;
  store: Store;
  artifacts: Artifacts;
  app: GitHubApp;
  runs: RunQueue;
  log: Logger;
}
