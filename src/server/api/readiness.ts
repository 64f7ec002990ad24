import type { Context } from "hono";
import { within } from "../deadline.ts";
import type { Services } from "../services.ts";

const READY_WITHIN_MS = 2000;

/** Anyone may ask, so the answer names only the kind of trouble. The log has the details and the remedy. */
export async function answerReadiness({ health, runs }: Services, context: Context): Promise<Response> {
  const trouble = await within(READY_WITHIN_MS, health.check()).then(
    (fault) => fault?.summary,
    () => "The database does not answer.",
  );
  if (trouble !== undefined) return context.text(`${trouble}\n`, 503);
  // All servers share one Redis. A load balancer that dropped them would lose webhooks and results, which need none.
  return context.text(runs.trouble === undefined ? "ok\n" : `ok\nQueued runs wait. ${runs.trouble}\n`);
}
