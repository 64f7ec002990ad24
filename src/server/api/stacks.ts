import { Hono, type Context } from "hono";
import type { RepositoryApi } from "../github/client/app.ts";
import { InventoryRequest } from "../../protocol/operator-api/inventory.ts";
import { askForInventory, readInventory } from "../queries/inventory.ts";
import { findRollback } from "../queries/rollback.ts";
import { admit, type Services } from "../services.ts";
import { inRepository } from "./repository.ts";

/** What is deployed. These are mounted behind the operator's token. */
export function stackRoutes(services: Services): Hono {
  const admitted = (
    act: (github: RepositoryApi, context: Context) => Promise<Response>,
  ): ((context: Context) => Promise<Response>) =>
    inRepository(services.store, async (repository, context) => {
      const github = admit(services, repository);
      if (github !== undefined) return act(github, context);
      return context.json({ error: "`repos` in the operator's file does not list that repository." }, 404);
    });
  return new Hono()
    .get(
      "/repos/:owner/:repo/inventory",
      admitted(async (github, context) => context.json(await readInventory(services, github))),
    )
    .post(
      "/repos/:owner/:repo/inventory",
      admitted(async (github, context) => {
        const request = InventoryRequest.safeParse(await context.req.json().catch(() => undefined));
        if (!request.success) return context.json({ error: "Send JSON with `check` as true or false." }, 400);
        await askForInventory(services, github, request.data.check);
        return context.json(await readInventory(services, github));
      }),
    )
    .get(
      "/repos/:owner/:repo/rollback",
      admitted(async (github, context) => {
        const { stack, to } = context.req.query();
        if (stack === undefined) return context.json({ error: "Name a `stack`." }, 400);
        return context.json(await findRollback(services, github, stack, to));
      }),
    );
}
