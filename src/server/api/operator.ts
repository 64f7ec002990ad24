import { Hono, type Context } from "hono";
import { ENGINE_PINS_PATH } from "../../protocol/operator-api/engine-pins.ts";
import type { OutputsReply, RepositoriesReply } from "../../protocol/operator-api/replies.ts";
import { SIGNING_KEYS_PATH } from "../../protocol/operator-api/signing-keys.ts";
import { WORKER_TOKENS_PATH } from "../../protocol/operator-api/worker-tokens.ts";
import { signingKeyRoutes } from "../identity/routes.ts";
import type { Services } from "../services.ts";
import { auditRoutes } from "./audit.ts";
import { requireOperator } from "./auth.ts";
import { enginePinRoutes } from "./engine-pins.ts";
import { evidenceRoutes } from "./evidence.ts";
import { freezeRoutes } from "./freezes.ts";
import { findRepository } from "./middleware.ts";
import { stackRoutes } from "./stacks.ts";
import { workerTokenRoutes } from "./worker-tokens.ts";

const NO_LOG =
  "There is no log of that run. A plan or apply stores its log when it ends, for as long as `retention` says.";

function download(context: Context, content: Buffer | undefined, missing: string): Response {
  if (content === undefined) return context.json({ error: missing }, 404);
  const headers = { "content-type": "application/octet-stream", "cache-control": "no-store" };
  return context.body(new Uint8Array(content), 200, headers);
}

export function operatorRoutes(services: Services): Hono {
  const { artifacts, store } = services;
  return new Hono()
    .use(requireOperator(services))
    .route(WORKER_TOKENS_PATH, workerTokenRoutes(services))
    .route(SIGNING_KEYS_PATH, signingKeyRoutes(services))
    .route(ENGINE_PINS_PATH, enginePinRoutes(services))
    .route("/", stackRoutes(services))
    .route("/", freezeRoutes(services))
    .get("/runs/:id/log", async (context) =>
      download(context, await artifacts.readLog(context.req.param("id")), NO_LOG),
    )
    .get("/runs/:id/errored-state", async (context) =>
      download(context, await artifacts.readErroredState(context.req.param("id")), "That run left no errored state."),
    )
    .get("/repos", async (context) => {
      const names = (await store.repositories.all()).map(({ owner, name }) => `${owner}/${name}`);
      return context.json({ repositories: names.toSorted() } satisfies RepositoriesReply);
    })
    .route("/", auditRoutes(services))
    .route("/", evidenceRoutes(services))
    .get("/repos/:owner/:repo/outputs", findRepository(services), async (context) =>
      context.json({ stacks: await store.runResults.outputs(context.var.repository.id) } satisfies OutputsReply),
    );
}
