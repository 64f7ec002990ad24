import type { Webhooks } from "@octokit/webhooks";
import { Hono, type MiddlewareHandler } from "hono";
import { z } from "zod";
import type { LogFields } from "../../domain/runs/log-fields.ts";
import { messageOf } from "../../domain/text/text.ts";
import { limitBody } from "../api/body-limit.ts";
import { parseJson } from "../api/request-fields.ts";
import { within } from "../deadline.ts";
import type { Services } from "../services.ts";

/** GitHub sends nothing larger. */
const MAX_BODY_BYTES = 25 * 1024 * 1024;
/** Probot's own handler would answer 202 to a slow one, and GitHub would never know that it was lost. */
const STORE_WITHIN_MS = 4000;

const MALFORMED = "The body is not the JSON of a GitHub App's webhook.\n";
/** The library reads this much of a body before any handler does, and takes its shape for granted. */
const Routable = z.object({ action: z.string().optional() });

const Numbered = z.object({ number: z.int() }).optional();
const Payload = z.object({ repository: z.object({ full_name: z.string() }), pull_request: Numbered, issue: Numbered });

/** What a signed webhook was about. */
function payloadFields(body: string): LogFields {
  const { data } = Payload.safeParse(parseJson(body));
  return data ? { repository: data.repository.full_name, pull: (data.pull_request ?? data.issue)?.number } : {};
}

function isMalformed(error: unknown, payload: string): boolean {
  const causes: unknown[] = error instanceof AggregateError ? error.errors : [error];
  const refused = causes.some(
    (cause) => cause instanceof z.ZodError || z.object({ status: z.literal(400) }).safeParse(cause).success,
  );
  return refused || !Routable.safeParse(parseJson(payload)).success;
}

export function webhookRoutes(
  webhooks: Webhooks,
  { log, meters, health }: Pick<Services, "log" | "meters" | "health">,
): Hono {
  const limit = limitBody(MAX_BODY_BYTES, (context) => context.text("A webhook may have 25 MB.\n", 413));
  const metered: MiddlewareHandler = async (context, next) => {
    const began = performance.now();
    await next();
    meters.webhookAnswered(context.res.status, performance.now() - began);
  };
  return new Hono().post("/", metered, limit, async (context) => {
    const [id, name, signature] = ["x-github-delivery", "x-github-event", "x-hub-signature-256"].map((header) =>
      context.req.header(header),
    );
    const payload = await context.req.text();
    const signatureRefusal = async (): Promise<Response | undefined> => {
      if (signature && payload !== "" && (await webhooks.verify(payload, signature))) return undefined;
      if (signature)
        log.warn(
          { delivery: id },
          "A webhook's signature does not match. The App's webhook secret must equal WEBHOOK_SECRET.",
        );
      return context.text("The signature does not match. The App's webhook secret must equal WEBHOOK_SECRET.\n", 401);
    };
    if (!id || !name || !signature)
      return (await signatureRefusal()) ?? context.text("X-GitHub-Delivery and X-GitHub-Event are required.\n", 400);
    if (!/^\s*\{/.test(payload)) return (await signatureRefusal()) ?? context.text(MALFORMED, 400);
    try {
      await within(STORE_WITHIN_MS, webhooks.verifyAndReceive({ id, name, signature, payload }));
      return context.text("ok\n");
    } catch (error) {
      // The library's error for a wrong signature differs from that for a bad body only in its text.
      const refusal = await signatureRefusal();
      if (refusal !== undefined) return refusal;
      if (isMalformed(error, payload)) return context.text(MALFORMED, 400);
      health.noteInterruption();
      // The cause has a line of its own, with the remedy.
      const reason = health.trouble?.summary ?? messageOf(error);
      log.error({ ...payloadFields(payload), delivery: id, event: name, reason }, "A webhook could not be stored.");
      return context.text("Planlock could not store this event. It catches up once its database takes writes.\n", 503);
    }
  });
}
