import { Hono, type Context } from "hono";
import type { AuditPage, OutputsReply, RepositoriesReply } from "../protocol/operator.ts";
import type { Services } from "../workflows/services.ts";
import { only } from "./auth.ts";
import { inRepository } from "./repository.ts";

const AUDIT_PAGE_SIZE = 1000;

function download(context: Context, content: Buffer | undefined, missing: string): Response {
  if (content === undefined) return context.json({ error: missing }, 404);
  return context.body(new Uint8Array(content), 200, {
    "content-type": "application/octet-stream",
    "cache-control": "no-store",
  });
}

export function operatorRoutes({ settings, artifacts, store }: Services): Hono {
  return new Hono()
    .use(only("operator-token", settings.keys))
    .get("/runs/:id/log", async (context) =>
      download(
        context,
        await artifacts.readLog(context.req.param("id")),
        "There is no log of that run. A plan or apply stores its log when it ends, for 30 days.",
      ),
    )
    .get("/runs/:id/errored-state", async (context) =>
      download(context, await artifacts.readErroredState(context.req.param("id")), "That run left no errored state."),
    )
    .get("/repos", async (context) => {
      const names = (await store.repositories.all()).map(({ owner, name }) => `${owner}/${name}`);
      return context.json({ repositories: names.toSorted() } satisfies RepositoriesReply);
    })
    .get(
      "/repos/:owner/:repo/audit",
      inRepository(store, async ({ id }, context) => {
        const after = context.req.query("after");
        if (after !== undefined && !/^\d+-\d+$/.test(after))
          return context.json({ error: "`after` must be a page's `next`." }, 400);
        const page = await store.history.audit(id, after, AUDIT_PAGE_SIZE);
        const next = page.length < AUDIT_PAGE_SIZE ? null : (page.at(-1)?.cursor ?? null);
        return context.json({ events: page.map(({ event }) => event), next } satisfies AuditPage);
      }),
    )
    .get(
      "/repos/:owner/:repo/outputs",
      inRepository(store, async ({ id }) =>
        Response.json({ stacks: await store.history.outputs(id) } satisfies OutputsReply),
      ),
    );
}
