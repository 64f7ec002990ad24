import { pino } from "pino";
import { Probot, ProbotOctokit } from "probot";
import type { ServerSettings } from "../../../config/environment/server-settings.ts";
import { connectionFault } from "./connection-faults.ts";

/** Octokit would take a body that breaks off for an empty one, and a proxy's "not found" for GitHub's. */
async function readWhole(response: Response): Promise<Response> {
  if (response.body === null) return response;
  const body = await response.arrayBuffer();
  if (response.status === 404 && !response.headers.get("content-type")?.includes("json"))
    throw new Error("A page that is not from GitHub's API said 404. Check `GHE_HOST` and any proxy.");
  return new Response(body, response);
}

/** Adds a time limit, and turns off two plug-ins: throttling spaces out all writes, and retry can post twice. */
export function octokitClass(
  { apiUrl, githubTimeoutMs }: ServerSettings,
  onAnswer?: (url: string, method: string, response: Response) => void,
): typeof ProbotOctokit {
  const timedFetch = async (url: string, init: RequestInit): Promise<Response> => {
    const response = await fetch(url, { ...init, signal: AbortSignal.timeout(githubTimeoutMs) }).catch(
      (cause: unknown) => {
        throw new Error(connectionFault(cause), { cause });
      },
    );
    onAnswer?.(url, init.method ?? "GET", response);
    return readWhole(response);
  };
  const quiet = { debug(): void {}, info(): void {}, warn(): void {}, error(): void {} };
  return ProbotOctokit.defaults((options: object) => ({
    ...options,
    baseUrl: apiUrl,
    log: quiet,
    request: { fetch: timedFetch, log: quiet },
    throttle: { enabled: false },
    retry: { enabled: false },
  }));
}

/** Every option is explicit, so that Probot reads nothing from the environment. Its own log would quote payloads. */
export async function createProbot(settings: ServerSettings): Promise<Probot> {
  const probot = new Probot({
    appId: settings.appId,
    privateKey: settings.privateKey,
    secret: settings.webhookSecret,
    baseUrl: settings.apiUrl,
    Octokit: octokitClass(settings),
    log: pino({ level: "silent" }),
  });
  await probot.ready();
  return probot;
}
