import { given } from "../../config/environment/environment.ts";
import { operatorToken, type Keyring } from "../../config/environment/keyring.ts";
import { localUrl } from "../../config/environment/local-url.ts";
import { typedCommand } from "../../config/environment/typed-command.ts";
import { tokenCommand, type WorkerToken } from "../../config/environment/worker-token.ts";
import { code } from "../../domain/text/text.ts";
import { OPERATOR_PATH, RepositoriesReply } from "../../protocol/operator-api/replies.ts";
import { Denial } from "../../protocol/runs/denials.ts";
import { RUNS_PATH } from "../../protocol/runs/messages.ts";
import { failed, passed, reasonOf, warning, type Finding } from "./finding.ts";
import type { LocalSetup } from "./settings.ts";

const TIMEOUT_MS = 10_000;
const READ_LOG = "Its log has the cause and the remedy. Check its `DATABASE_URL` and `REDIS_URL`.";

/** Whether the server there accepts this machine's credential, or else why it seems to be no Planlock. */
type Trial = (url: string) => Promise<Finding | string>;

function ask(url: string, init: RequestInit = {}): Promise<Response> {
  return fetch(url, { ...init, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
}

async function tryKey(url: string, keys: Keyring): ReturnType<Trial> {
  const headers = { authorization: `Bearer ${operatorToken(keys)}` };
  const reply = await ask(`${url}${OPERATOR_PATH}/repos`, { headers });
  if (RepositoriesReply.safeParse(await reply.json().catch(() => undefined)).success)
    return passed(`The server at ${url} is ready, and accepts this \`PLANLOCK_KEY\`.`);
  if (reply.status !== 401) return `${code(OPERATOR_PATH)} answers ${reply.status}.`;
  const remedy = "Give every server the same one, and restart those that had another.";
  return failed(`The server at ${url} does not accept this \`PLANLOCK_KEY\`.`, remedy);
}

async function tryToken(url: string, { id, pool, text }: WorkerToken): ReturnType<Trial> {
  const reply = await ask(`${url}${RUNS_PATH}/hello`, { method: "POST", headers: { authorization: `Bearer ${text}` } });
  const denial = Denial.safeParse(await reply.json().catch(() => undefined)).data;
  if (reply.ok) return passed(`The server at ${url} is ready, and accepts the token ${id} for the pool ${code(pool)}.`);
  if (reply.status !== 401) return `${code(RUNS_PATH)} answers ${reply.status}.`;
  const why = denial?.error ?? "It may be of an earlier release, which must be upgraded first.";
  const remedy = `Make another with ${code(tokenCommand(pool))}.`;
  return failed(`The server at ${url} does not accept this \`PLANLOCK_WORKER_TOKEN\`. ${why}`, remedy);
}

async function visit(url: string, trial: Trial): ReturnType<Trial> {
  try {
    const ready = await ask(`${url}/readyz`);
    const [first, trouble = ""] = (await ready.text()).split("\n");
    // A proxy with no server behind it answers 503 too.
    if (ready.status === 503 && (await (await ask(`${url}/healthz`)).text()) === "ok\n")
      return failed(`The server at ${url} is not ready: ${first}`, READ_LOG);
    if (first !== "ok") return `\`/readyz\` answers ${ready.status}, and not as Planlock does.`;
    const tried = await trial(url);
    if (typeof tried === "string" || tried.status !== "passed" || trouble === "") return tried;
    return failed(`The server at ${url} takes webhooks, but reports: ${trouble}`, READ_LOG);
  } catch (error) {
    return reasonOf(error instanceof Error ? (error.cause ?? error) : error);
  }
}

export async function checkServer({ role, settings, environment, redis }: LocalSetup): Promise<Finding[]> {
  const local = role === "server" ? localUrl(settings.host, settings.port) : undefined;
  const url = given(environment, "PLANLOCK_URL")?.replace(/\/+$/, "") ?? local ?? "";
  const trial: Trial = (at) => (role === "server" ? tryKey(at, settings.keys) : tryToken(at, settings.token));
  const seen = await visit(url, trial);
  if (typeof seen !== "string") return [seen];
  const summary = `No server answers at ${url}: ${seen}`;
  const direct = local === undefined || local === url ? seen : await visit(local, trial);
  if (typeof direct !== "string") {
    const remedy = "The console and other machines' workers need that address. Check its DNS name and the proxy.";
    return [direct, warning(summary, remedy)];
  }
  const start = redis.isPrivate ? typedCommand("start") : "planlock server";
  return [failed(summary, `Run ${code(start)} and leave it running, or correct \`PLANLOCK_URL\`.`)];
}
