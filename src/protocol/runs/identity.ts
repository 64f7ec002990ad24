import { z } from "zod";
import { Phase } from "../../config/operator/grants.ts";
import { MachineRole } from "../../config/operator/identities.ts";
import { Problem } from "../../domain/text/problem.ts";
import { Lease } from "./messages.ts";

/** Every signing key's id begins with this, so every token begins alike, and can be redacted by its shape. */
export const KEY_ID_PREFIX = "planlock";
export const TOKEN_START = Buffer.from(`{"alg":"RS256","typ":"JWT","kid":"${KEY_ID_PREFIX}`).toString("base64url");

/** The body of `identity`. An apply asks for `plan` until it has started. Asking again renews the tokens. */
export const IdentityRequest = Lease.extend({ phase: Phase });
export type IdentityRequest = z.infer<typeof IdentityRequest>;

const token = z.string().regex(/^[\w-]+\.[\w-]+\.[\w-]+$/);

/** Each cloud has a token of its own audience, so that none can pass one on to another. */
export const Credentials = z.object({
  /** For `PLANLOCK_ID_TOKEN_FILE`: that of `audience`, or else the first cloud's. */
  own: z.object({ token, subject: z.string() }).optional(),
  aws: z.object({ token, role: z.string(), session: z.string() }).optional(),
  gcp: z.object({ token, provider: z.string(), serviceAccount: z.string().optional() }).optional(),
  azure: z
    .object({ token, tenantId: z.string(), clientId: z.string(), subscriptionId: z.string().optional() })
    .optional(),
  vault: z
    .object({ token, address: z.string(), namespace: z.string().optional(), mount: z.string(), role: z.string() })
    .optional(),
  machine: MachineRole.optional(),
  /** When to ask again. */
  renewMs: z.int().positive(),
});
export type Credentials = z.infer<typeof Credentials>;

export const IdentityReply = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("issued"), credentials: Credentials }),
  z.object({ kind: z.literal("refused"), problem: Problem }),
]);
export type IdentityReply = z.infer<typeof IdentityReply>;
