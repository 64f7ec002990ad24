import { Hono } from "hono";
import { z } from "zod";
import { AcceptRequest } from "../../protocol/operator-api/engine-pins.ts";
import { EnginePins } from "../engine-pins/pins.ts";
import type { Services } from "../services.ts";
import { parseJson } from "./request-fields.ts";

const NO_PIN =
  "No checksum is pinned for that source, version, platform and type, so nothing was accepted. " +
  "`planlock engine pins` lists those that are.";

export function enginePinRoutes({ database, log }: Pick<Services, "database" | "log">): Hono {
  const pins = new EnginePins(database);
  return new Hono()
    .get("/", async (context) => context.json({ pins: await pins.all() }))
    .post("/", async (context) => {
      const request = AcceptRequest.safeParse(parseJson(await context.req.text()));
      if (!request.success) return context.json({ error: z.prettifyError(request.error) }, 400);
      if (!(await pins.accept(request.data))) return context.json({ error: NO_PIN }, 404);
      const { source: engine, ...facts } = request.data;
      log.warn({ engine, ...facts }, "An operator accepted another checksum for an engine's release.");
      return context.json({});
    });
}
