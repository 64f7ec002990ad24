import type { MiddlewareHandler } from "hono";
import { z } from "zod";
import type { Repository } from "../../domain/stacks/repository.ts";
import { admit, type Services, type RepoServices } from "../services.ts";

type Sets<Variables extends object> = MiddlewareHandler<{ Variables: Variables }>;

/** Sets `repository` for a route under `/repos/:owner/:repo`. */
export function findRepository({ store: { repositories } }: Pick<Services, "store">): Sets<{ repository: Repository }> {
  return async (context, next) => {
    const name = `${context.req.param("owner")}/${context.req.param("repo")}`;
    const id = await repositories.idOf(name);
    const repository = id === undefined ? undefined : await repositories.byId(id);
    if (repository === undefined)
      return context.json({ error: `Planlock knows no such repository: ${name}. Is the App installed on it?` }, 404);
    context.set("repository", repository);
    return next();
  };
}

/** After `findRepository`, sets `admitted` for a route that needs GitHub. */
export function admitRepository(services: Services): Sets<{ repository: Repository; admitted: RepoServices }> {
  return async (context, next) => {
    const admitted = admit(services, context.var.repository);
    if (admitted === undefined)
      return context.json({ error: "`repos` in the operator's file does not list that repository." }, 404);
    context.set("admitted", admitted);
    return next();
  };
}

export function badQuery(error: z.ZodError): Response {
  return Response.json({ error: `The query is not valid. ${z.prettifyError(error)}` }, { status: 400 });
}
