import type { ServerSettings } from "../../config/environment/server-settings.ts";
import { readAppGrants, readInstallationGrants } from "../github/accounts/grants.ts";
import type { Pauses } from "../github/client/api.ts";
import { GitHubApp } from "../github/client/app.ts";
import { GitHubPaused, statusOf } from "../github/client/failures.ts";
import { createProbot } from "../github/client/probot.ts";
import type { Usage } from "../github/client/usage.ts";
import { failed, reasonOf, unchecked, type Finding } from "./finding.ts";
import { judgeApp, judgeInstallations, settingsUrl } from "./grants.ts";
import { checkRepositories, type RepositoryReport } from "./repositories.ts";
import type { LocalSetup } from "./settings.ts";
import { checkWebhooks } from "./webhooks.ts";

export interface GitHubReport {
  app: Finding[];
  repositories: RepositoryReport;
}

function without(cause: Finding): GitHubReport {
  const findings = [unchecked("Branch protection cannot be read without the App.", "See the App, above.")];
  return { app: [cause], repositories: { findings, needs: [], isWhole: false } };
}

function refusal(error: unknown, apiUrl: string): Finding {
  if (error instanceof GitHubPaused) return unchecked(error.message, "Run this again after it.");
  const status = statusOf(error instanceof Error && statusOf(error) === undefined ? error.cause : error);
  if (status === 401 || status === 404) {
    const remedy = "Check `APP_ID`, the private key, `GHE_HOST` and this machine's clock.";
    return failed(`GitHub at ${apiUrl} does not accept the App's credentials.`, remedy);
  }
  return failed(`GitHub at ${apiUrl} does not answer: ${reasonOf(error)}`, "Check `GHE_HOST` and the network.");
}

/** With pauses of its own, so that it works without Redis. */
export async function appOf(settings: ServerSettings, onUsage?: (usage: Usage) => void): Promise<GitHubApp> {
  const resumeAt = new Map<string, number>();
  const pauses: Pauses = {
    pause: async (account, durationMs) => void resumeAt.set(account, Date.now() + durationMs),
    pauseLeft: async (account) => (resumeAt.get(account) ?? 0) - Date.now(),
  };
  return new GitHubApp(await createProbot(settings), settings, pauses, onUsage);
}

export async function checkGitHub(setup: LocalSetup, only: string | undefined): Promise<GitHubReport> {
  if (setup.role === "worker") {
    const summary = "A worker has no key of the App, and so lacks the permission to ask GitHub.";
    return without(unchecked(summary, "Run `planlock doctor` with a server's settings too."));
  }
  const { settings, operator } = setup;
  const { apiUrl, gitUrl } = settings;
  const app = await appOf(settings);
  try {
    const [grants, installations] = [await readAppGrants(app), await readInstallationGrants(app)];
    const webhooks = await checkWebhooks(app, settingsUrl(grants, gitUrl));
    return {
      app: [...judgeApp(grants, gitUrl), ...judgeInstallations(grants, installations), webhooks],
      repositories: await checkRepositories({ app, installations, operator, gitUrl, only }),
    };
  } catch (error) {
    return without(refusal(error, apiUrl));
  }
}
