import { z } from "zod";

export const SIGNING_KEYS_PATH = "/signing-keys";

/** `rotate` lets the next key sign now. `revoke` replaces every key, and with them every token. */
export const SigningKeysRequest = z.object({ kind: z.enum(["rotate", "revoke"]) });
export type SigningKeysRequest = z.infer<typeof SigningKeysRequest>;

export const SigningKeysReply = z.object({
  keys: z.array(z.object({ id: z.string(), status: z.enum(["retired", "signing", "next"]), signsFrom: z.number() })),
});
export type SigningKeysReply = z.infer<typeof SigningKeysReply>;
