import { Hono, type Context } from "hono";
import { z } from "zod";
import { messageOf } from "../../domain/text/text.ts";
import { Lease, Report } from "../../protocol/runs/messages.ts";
import { claimRun, hearFromRun, startRun } from "../runs/claims.ts";
import { acceptReport } from "../runs/reports.ts";
import { logAbout, type Services } from "../services.ts";
import type { Timer } from "../timers/timers.ts";
import { requireToken } from "./auth.ts";
import { limitBody } from "./body-limit.ts";
import { parseJson } from "./request-fields.ts";

const MAX_BODY_BYTES = 64 * 1024 * 1024;

function step<Body extends Lease>(
  services: Services,
  schema: z.ZodType<Body>,
  act: (services: Services, body: Body) => Promise<object | void>,
): (context: Context) => Promise<Response> {
  return async (context) => {
    const body = schema.safeParse(parseJson(await context.req.text()));
    if (!body.success) {
      const message = "A worker's request cannot be read. Check that server and worker are the same version.";
      services.log.error({ path: context.req.path }, message);
      return context.json({ error: z.prettifyError(body.error) }, 400);
    }
    try {
      return context.json((await act(services, body.data)) ?? {});
    } catch (error) {
      const [{ subject, runId }, reason] = [body.data.ticket, messageOf(error)];
      // Not awaited: with Redis away, the worker would wait for the repository's name too.
      void logAbout(services, subject).then((log) =>
        log.warn({ runId, path: context.req.path, reason }, "A request failed."),
      );
      return context.json({ error: reason }, 503);
    }
  };
}

export function runRoutes(services: Services, timers: Timer): Hono {
  const tooLarge = (context: Context): Response => context.json({ error: "A result may have 64 MB." }, 413);
  const accept = (_: Services, report: Report): Promise<void> => acceptReport(services, report, () => timers.runNow());
  return new Hono()
    .use(requireToken("worker-token", services.settings.keys), limitBody(MAX_BODY_BYTES, tooLarge))
    .post("/hello", (context) => context.json({}))
    .post("/claim", step(services, Lease, claimRun))
    .post("/heartbeat", step(services, Lease, hearFromRun))
    .post("/start", step(services, Lease, startRun))
    .post("/result", step(services, Report, accept));
}
