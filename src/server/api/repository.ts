import type { Context } from "hono";
import type { Repository } from "../../domain/stacks/repository.ts";
import type { Store } from "../store/store.ts";

/** A handler for a route under `/repos/:owner/:repo`. */
export function inRepository(
  { repositories }: Pick<Store, "repositories">,
  act: (repository: Repository, context: Context) => Promise<Response>,
): (context: Context) => Promise<Response> {
  return async (context) => {
    const id = await repositories.idOf(`${context.req.param("owner")}/${context.req.param("repo")}`);
    const repository = id === undefined ? undefined : await repositories.byId(id);
    return repository === undefined
      ? context.json({ error: "Planlock knows no such repository. Is the App installed on it?" }, 404)
      : act(repository, context);
  };
}
