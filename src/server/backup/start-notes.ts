import { sign, verify } from "../../config/environment/keyring.ts";
import { type Claimant, report } from "../../domain/runs/claims.ts";
import type { Outcome } from "../../domain/runs/outcome.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import { OptionalRedis } from "../queue/optional-redis.ts";
import type { Services } from "../services.ts";
import { transact } from "../transact.ts";

/** No plan stays valid for longer. */
const KEEP_MS = 31 * 24 * 60 * 60 * 1000;

/** `again`: another lease has started this plan, so the database has gone back. `unnoted`: Redis is away. */
export type StartNote = "first" | "again" | "unnoted";

/**
 * Notes a plan's start in Redis, which does not go back when the database does. Unlike the marker on GitHub, the note
 * costs no write and never lags. It is signed, as workers can write to Redis too.
 */
export async function noteStart(
  { redis, settings: { keys } }: Pick<Services, "redis" | "settings">,
  planId: string,
  lease: string,
): Promise<StartNote> {
  const key = `planlock:started:${planId}`;
  const holder = sign(keys, "hold-marker", `lease ${lease}`);
  const note = `${holder} ${sign(keys, "hold-marker", `${key} ${holder}`)}`;
  const reply = await new OptionalRedis(redis).ask((each) =>
    Promise.all([each.set(key, note, "PX", KEEP_MS, "NX"), each.get(key)]),
  );
  const [noted = "", signature = ""] = reply?.[1]?.split(" ") ?? [];
  if (!verify(keys, "hold-marker", `${key} ${noted}`, signature)) return "unnoted";
  return verify(keys, "hold-marker", `lease ${lease}`, noted) ? "first" : "again";
}

const REPEATED = "The plan began to apply before the database went back, and is not applied again.";

/** Ends the apply as unknown, and throws so that its worker gets no leave. When that asks again, the run is gone. */
export async function endAsRepeated(services: Services, subject: Subject, claimant: Claimant): Promise<never> {
  const outcome: Outcome = { kind: "apply-unknown", problem: { summary: REPEATED, remedy: "" }, erroredState: false };
  await transact(
    services,
    subject,
    (records) => report(records, claimant, outcome, Date.now()),
    (inside) => inside.schedule.makeDue([subject]),
  );
  throw new Error(REPEATED);
}
