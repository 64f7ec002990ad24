import { Hono } from "hono";
import { allHolds, type RepositoryRecord } from "../../domain/holds/repository-record.ts";
import { inForce, liftFreeze, setFreeze } from "../../domain/rollouts/operator-freezes.ts";
import type { Freeze } from "../../domain/rollouts/rollout.ts";
import { some } from "../../domain/text/text.ts";
import { FreezeRequest, type FreezesReply } from "../../protocol/operator-api/freezes.ts";
import { ensureRepoRecord } from "../reconcile/rebuild-holds.ts";
import { admit, type Services } from "../services.ts";
import { transactRepository } from "../transact.ts";
import { findRepository } from "./middleware.ts";

function replyFor(repoRecord: RepositoryRecord | undefined): FreezesReply {
  const running = repoRecord ? allHolds(repoRecord).filter(({ hold }) => hold.apply?.outcome === "running") : [];
  return { freezes: inForce(repoRecord?.freezes ?? [], Date.now()), running: running.map(({ hold }) => hold.stackId) };
}

function freezeOf({ name, reason, stacks, forMs }: Extract<FreezeRequest, { kind: "set" }>, now: number): Freeze {
  return { name, reason, stacks, when: { kind: "dated", from: now, until: forMs === null ? null : now + forMs } };
}

/** Setting one needs no answer from GitHub, unless the database has no holds for the repository yet. */
export function freezeRoutes(services: Services): Hono {
  const { store } = services;
  const path = "/repos/:owner/:repo/freezes";
  const found = findRepository(services);
  return new Hono()
    .get(path, found, async (context) =>
      context.json(replyFor(await store.records.repoRecord(context.var.repository.id))),
    )
    .post(path, found, async (context) => {
      const { repository } = context.var;
      const parsed = FreezeRequest.safeParse(await context.req.json().catch(() => undefined));
      if (!parsed.success) return context.json({ error: parsed.error.issues[0]?.message }, 400);
      const admitted = admit(services, repository);
      if (admitted === undefined)
        return context.json({ error: "The operator's file does not list it, so nothing is applied there." }, 404);
      await ensureRepoRecord(admitted);
      const [order, now] = [parsed.data, Date.now()];
      const { repoRecord, refusal } = await transactRepository(services, repository.id, (before) =>
        order.kind === "set"
          ? setFreeze(before, freezeOf(order, now), order.by, now)
          : liftFreeze(before, order.name, order.by, now),
      );
      const reply = replyFor(repoRecord);
      if (refusal === undefined) return context.json(reply);
      const on = order.kind === "lift" ? reply.freezes.map(({ name }) => name) : [];
      const others = on.length === 0 ? "" : ` Still on: ${some(on)}. Lift each with \`--lift NAME\`.`;
      return context.json({ error: refusal + others }, 409);
    });
}
