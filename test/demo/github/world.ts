import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { createNodeMiddleware, Probot, ProbotOctokit } from "probot";
import { expect, onTestFinished } from "vitest";
import { EVENTS, startStandIn, type StandInOptions } from "../../support/github/stand-in.ts";
import { schemaViolations } from "../../support/github-schemas.ts";

export const INFRA = { owner: "acme", repo: "infra" };
export const PERMISSIONS = {
  checks: "write",
  contents: "read",
  issues: "write",
  members: "read",
  merge_queues: "read",
  pull_requests: "write",
  statuses: "read",
};
export const QUERY = `query Pull($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewDecision mergeCommit { oid } } }
}`;

export async function scratchDirectory(): Promise<string> {
  const directory = await mkdtemp(join(tmpdir(), "planlock-stand-in-"));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  return directory;
}

export async function listen(listener: RequestListener): Promise<string> {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A stand-in with acme/infra, and a real Probot that receives its webhooks and calls its API. */
export async function startWorld(options: Partial<StandInOptions> = {}) {
  const directory = await scratchDirectory();
  const github = await startStandIn({
    directory: join(directory, "github"),
    permissions: PERMISSIONS,
    events: Object.keys(EVENTS),
    rateLimits: false,
    ...options,
  });
  onTestFinished(() => github.stop());
  const { APP_ID, PRIVATE_KEY, WEBHOOK_SECRET, GHE_HOST, GHE_PROTOCOL } = github.environment;
  const api = `${GHE_PROTOCOL}://${GHE_HOST}/api/v3`;
  const probot = new Probot({
    appId: APP_ID,
    privateKey: PRIVATE_KEY,
    secret: WEBHOOK_SECRET,
    baseUrl: api,
    logLevel: "fatal",
    Octokit: ProbotOctokit.defaults((given: object) => ({
      ...given,
      throttle: { enabled: false },
      retry: { enabled: false },
    })),
  });

  /** What passed Probot's signature check, as `event.action`. */
  const received: string[] = [];
  const middleware = await createNodeMiddleware(
    (app) =>
      app.onAny(({ name, payload }) => void received.push("action" in payload ? `${name}.${payload.action}` : name)),
    { probot },
  );
  github.webhookUrls = [
    `${await listen((request, response) => void middleware(request, response))}/api/github/webhooks`,
  ];

  const repo = await github.createRepository({
    owner: "acme",
    name: "infra",
    files: { "main.tf": "# one\n" },
    requiredChecks: ["gate"],
  });
  const app = await probot.auth();
  const octokit = await probot.auth(repo.installationId);

  return {
    github,
    repo,
    api,
    app,
    octokit,
    received,
    directory,
    mint: async (scope: object = {}): Promise<string> => {
      const request = { installation_id: repo.installationId, ...scope };
      return (await app.rest.apps.createInstallationAccessToken(request)).data.token;
    },
    /** Without Octokit, which retries a 401 for seconds. */
    get: (path: string, secret: string) => fetch(api + path, { headers: { authorization: `Bearer ${secret}` } }),
    git: (...args: string[]) =>
      execa("git", args, {
        cwd: directory,
        extendEnv: false,
        env: {
          PATH: process.env.PATH,
          GIT_CONFIG_NOSYSTEM: "1",
          GIT_CONFIG_GLOBAL: "/dev/null",
          GIT_TERMINAL_PROMPT: "0",
        },
      }),
    remote: (token: string, name = "acme/infra") => `${GHE_PROTOCOL}://x-access-token:${token}@${GHE_HOST}/${name}.git`,
    expectClean: () => expect([...github.violations, ...schemaViolations(github)]).toEqual([]),
  };
}
