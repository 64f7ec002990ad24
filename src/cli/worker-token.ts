import { Option, type Command } from "commander";
import { parseWorkerToken, TOKEN_ID } from "../config/environment/worker-token.ts";
import { DEFAULT_POOL } from "../domain/stacks/pool.ts";
import { code, moment } from "../domain/text/text.ts";
import type { ListedToken } from "../protocol/operator-api/worker-tokens.ts";
import { exitWith, type JsonOption } from "./shared/command.ts";
import { printJson, printLine, printTable, refuse, show } from "./shared/output.ts";
import { parsePool } from "./worker.ts";

interface Options extends JsonOption {
  pool?: string;
  list?: true;
  revoke?: string;
}

export function register(program: Command): void {
  program
    .command("worker-token")
    .description("print a new PLANLOCK_WORKER_TOKEN for one pool, or list or revoke such tokens")
    .option("--pool <name>", `the pool whose runs it may claim (default: ${DEFAULT_POOL})`, parsePool)
    .option("--list", "list the tokens, or with --pool, that pool's")
    .addOption(new Option("--revoke <id>", "revoke the token with this id, or this token").conflicts(["list", "pool"]))
    .addOption(new Option("--json", "list them as JSON").default(false).conflicts("revoke").implies({ list: true }))
    .action(exitWith(run));
}

async function run({ pool, list, revoke, json }: Options): Promise<number> {
  const { get, post } = await import("../protocol/operator-client/requests.ts");
  const api = await import("../protocol/operator-api/worker-tokens.ts");
  if (list) {
    const chosen = (token: ListedToken): boolean => pool === undefined || token.pool === pool;
    const reply = await get(api.WORKER_TOKENS_PATH, api.TokensReply);
    return show(reply, ({ tokens }) => printTokens(tokens.filter(chosen), json));
  }
  if (revoke === undefined) {
    const reply = await post(api.WORKER_TOKENS_PATH, { pool: pool ?? DEFAULT_POOL }, api.NewTokenReply);
    return show(reply, ({ token }) => printLine(token));
  }
  // Only the id goes into an address, which a proxy may log.
  const id = parseWorkerToken(revoke.trim())?.id ?? revoke.trim();
  if (!TOKEN_ID.test(id)) {
    const remedy = "Give the token, or its id from `planlock worker-token --list`.";
    return refuse([{ summary: "`--revoke` names no worker token.", remedy }]);
  }
  return show(await post(`${api.WORKER_TOKENS_PATH}/${id}/revoke`, {}, api.ListedToken), (token) => {
    printLine(`The token ${token.id} of the pool ${code(token.pool)} is revoked.`);
    printLine("An apply that it has started goes on, and its result is taken. Its other runs go to other workers.");
  });
}

function printTokens(tokens: readonly ListedToken[], json: boolean): void {
  const date = (time: number | null): Date | null => (time === null ? null : new Date(time));
  if (json) {
    return printJson(
      tokens.map(({ id, pool, madeAt, lastUsedAt, revokedAt }) => ({
        id,
        pool,
        madeAt: date(madeAt),
        lastUsedAt: date(lastUsedAt),
        revokedAt: date(revokedAt),
      })),
    );
  }
  if (tokens.length === 0) return printLine("There are no worker tokens. The worker of `planlock start` needs none.");
  printTable(
    ["Id", "Pool", "Made", "Last used", "Revoked"],
    tokens.map(({ id, pool, madeAt, lastUsedAt, revokedAt }) => [
      id,
      pool,
      moment(madeAt),
      lastUsedAt === null ? "never" : moment(lastUsedAt),
      revokedAt === null ? "no" : moment(revokedAt),
    ]),
  );
}
