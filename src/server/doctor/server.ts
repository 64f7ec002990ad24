import { given } from "../../config/environment/environment.ts";
import { operatorToken, type Keyring } from "../../config/environment/keyring.ts";
import { localUrl } from "../../config/environment/local-url.ts";
import { typedCommand } from "../../config/environment/typed-command.ts";
import { code } from "../../domain/text/text.ts";
import { OPERATOR_PATH, RepositoriesReply } from "../../protocol/operator-api/replies.ts";
import { failed, passed, reasonOf, warning, type Finding } from "./finding.ts";
import type { LocalSetup } from "./settings.ts";

const TIMEOUT_MS = 10_000;
const READ_LOG = "Its log has the cause and the remedy. Check its `DATABASE_URL` and `REDIS_URL`.";

/** What a Planlock server there makes of these keys, or else why there seems to be none. */
async function visit(url: string, keys: Keyring): Promise<Finding | string> {
  const get = (path: string, headers = {}): Promise<Response> =>
    fetch(url + path, { headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
  try {
    const ready = await get("/readyz");
    const [first, trouble = ""] = (await ready.text()).split("\n");
    // A proxy with no server behind it answers 503 too.
    if (ready.status === 503 && (await (await get("/healthz")).text()) === "ok\n")
      return failed(`The server at ${url} is not ready: ${first}`, READ_LOG);
    if (first !== "ok") return `\`/readyz\` answers ${ready.status}, and not as Planlock does.`;
    const reply = await get(`${OPERATOR_PATH}/repos`, { authorization: `Bearer ${operatorToken(keys)}` });
    if (RepositoriesReply.safeParse(await reply.json().catch(() => undefined)).success) {
      if (trouble !== "") return failed(`The server at ${url} takes webhooks, but reports: ${trouble}`, READ_LOG);
      return passed(`The server at ${url} is ready, and accepts this \`PLANLOCK_KEY\`.`);
    }
    if (reply.status !== 401) return `${code(OPERATOR_PATH)} answers ${reply.status}.`;
    const remedy = "Give every server and worker the same one, and restart those that had another.";
    return failed(`The server at ${url} does not accept this \`PLANLOCK_KEY\`.`, remedy);
  } catch (error) {
    return reasonOf(error instanceof Error ? (error.cause ?? error) : error);
  }
}

export async function checkServer({ role, settings, environment, redis }: LocalSetup): Promise<Finding[]> {
  const local = role === "server" ? localUrl(settings.host, settings.port) : undefined;
  const url = given(environment, "PLANLOCK_URL")?.replace(/\/+$/, "") ?? local ?? "";
  const seen = await visit(url, settings.keys);
  if (typeof seen !== "string") return [seen];
  const summary = `No server answers at ${url}: ${seen}`;
  const direct = local === undefined || local === url ? seen : await visit(local, settings.keys);
  if (typeof direct !== "string") {
    const remedy = "The console and other machines' workers need that address. Check its DNS name and the proxy.";
    return [direct, warning(summary, remedy)];
  }
  const start = redis.isPrivate ? typedCommand("start") : "planlock server";
  return [failed(summary, `Run ${code(start)} and leave it running, or correct \`PLANLOCK_URL\`.`)];
}
