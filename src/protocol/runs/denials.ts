import { z } from "zod";

/** Why a server does not let a worker do something. It is the body of a 401, or for `not-yours`, of a 403. */
export const Denial = z.object({
  denied: z.enum(["unknown-token", "revoked-token", "not-yours"]),
  error: z.string(),
});
export type Denial = z.infer<typeof Denial>;

const EXPLANATIONS: Record<Denial["denied"], string> = {
  "unknown-token":
    "The server does not know this worker's token: it is mistyped, is another installation's, or is newer than the " +
    "backup that the database was restored from.",
  "revoked-token": "This worker's token has been revoked.",
  "not-yours": "The run belongs to another pool or another worker.",
};

export function denial(denied: Denial["denied"]): Denial {
  return { denied, error: EXPLANATIONS[denied] };
}

export function isDenial(reply: object): reply is Denial {
  return "denied" in reply;
}
