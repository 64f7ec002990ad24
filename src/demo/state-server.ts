import { Hono } from "hono";
import { z } from "zod";
import { serveOnLoopback } from "./github/loopback.ts";

const lockSchema = z.looseObject({ ID: z.string() });
const stateSchema = z.looseObject({
  serial: z.int(),
  lineage: z.string(),
  outputs: z.record(z.string(), z.looseObject({ value: z.unknown() })).default({}),
  resources: z
    .array(
      z.looseObject({
        type: z.string(),
        name: z.string(),
        instances: z.array(z.looseObject({ attributes: z.record(z.string(), z.unknown()).optional() })),
      }),
    )
    .default([]),
});

export type State = z.infer<typeof stateSchema>;

export interface StateServer {
  readonly url: string;
  /** While true, saving a state fails; reading and locking still work. */
  failWrites: boolean;
  /** For `address`, `lock_address` and `unlock_address` alike. */
  address(name: string): string;
  state(name: string): State | undefined;
  locked(name: string): boolean;
  forceUnlock(name: string): void;
  stop(): Promise<void>;
}

/** The `http` backend of OpenTofu and Terraform, in memory, with locking. */
export async function startStateServer(): Promise<StateServer> {
  const states = new Map<string, string>();
  const locks = new Map<string, z.infer<typeof lockSchema>>();
  const router = new Hono();
  const path = "/state/:name{.+}";

  router.get(path, (context) => {
    const state = states.get(context.req.param("name"));
    return state === undefined ? context.body(null, 404) : context.body(state);
  });

  router.on(["POST", "DELETE"], path, async (context) => {
    const name = context.req.param("name");
    const state = await context.req.text();
    const lock = locks.get(name);
    // Not a 5xx, which clients would retry for seconds before they give up.
    if (stateServer.failWrites) return context.text("Writes are failing.", 403);
    if (lock && lock.ID !== context.req.query("ID")) return context.json(lock, 409);
    if (context.req.method === "POST") states.set(name, state);
    else states.delete(name);
    return context.body(null);
  });

  router.on("LOCK", path, async (context) => {
    const name = context.req.param("name");
    const wanted = lockSchema.safeParse(await context.req.json().catch(() => undefined)).data;
    if (!wanted) return context.text("A lock needs an ID.", 400);
    const held = locks.get(name);
    if (held) return context.json(held, 423);
    locks.set(name, wanted);
    return context.body(null);
  });

  // Terraform's force-unlock sends no lock at all.
  router.on("UNLOCK", path, async (context) => {
    const name = context.req.param("name");
    const given = lockSchema.safeParse(await context.req.json().catch(() => undefined)).data;
    const held = locks.get(name);
    if (held && given && held.ID !== given.ID) return context.json(held, 409);
    locks.delete(name);
    return context.body(null);
  });

  const server = await serveOnLoopback(router);
  const stateServer: StateServer = {
    url: server.url,
    failWrites: false,
    address: (name) => `${server.url}/state/${name.split("/").map(encodeURIComponent).join("/")}`,
    state(name) {
      const state = states.get(name);
      return state === undefined ? undefined : stateSchema.parse(JSON.parse(state));
    },
    locked: (name) => locks.has(name),
    forceUnlock: (name) => void locks.delete(name),
    stop: () => server.stop(),
  };
  return stateServer;
}
