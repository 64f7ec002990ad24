import { Hono } from "hono";
import { InventoryRequest } from "../../protocol/operator-api/inventory.ts";
import { askForInventory, readInventory } from "../queries/inventory.ts";
import { findRollback } from "../queries/rollback.ts";
import type { Services } from "../services.ts";
import { admitRepository, findRepository } from "./middleware.ts";

/** What is deployed. These are mounted behind the operator's token. */
export function stackRoutes(services: Services): Hono {
  const [found, admitted] = [findRepository(services), admitRepository(services)];
  return new Hono()
    .get("/repos/:owner/:repo/inventory", found, admitted, async (context) =>
      context.json(await readInventory(context.var.admitted)),
    )
    .post("/repos/:owner/:repo/inventory", found, admitted, async (context) => {
      const request = InventoryRequest.safeParse(await context.req.json().catch(() => undefined));
      if (!request.success) return context.json({ error: "Send JSON with `check` as true or false." }, 400);
      await askForInventory(context.var.admitted, request.data.check);
      return context.json(await readInventory(context.var.admitted));
    })
    .get("/repos/:owner/:repo/rollback", found, admitted, async (context) => {
      const { stack, to } = context.req.query();
      if (stack === undefined) return context.json({ error: "Name a `stack`." }, 400);
      return context.json(await findRollback(context.var.admitted, stack, to));
    });
}
