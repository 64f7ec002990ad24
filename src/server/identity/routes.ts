import { createPublicKey } from "node:crypto";
import { Hono, type Context } from "hono";
import { type SigningKeysReply, SigningKeysRequest } from "../../protocol/operator-api/signing-keys.ts";
import type { Services } from "../services.ts";
import { DISCOVERY_PATH, issuerOf, JWKS_PATH } from "./issuer.ts";
import type { KeySet, SigningKey } from "../store/signing-keys.ts";
import { CLAIMS } from "./tokens.ts";

/** Short, since a cache in between would go on vouching for a revoked key. */
const PUBLIC = { "cache-control": "public, max-age=60" };

type Status = SigningKeysReply["keys"][number]["status"];

function listed({ retired, signing, next }: KeySet): (SigningKey & { status: Status })[] {
  const as = (status: Status) => (key: SigningKey) => ({ ...key, status });
  return [as("signing")(signing), ...next.map(as("next")), ...retired.map(as("retired"))];
}

/** What a cloud reads to verify a token. Neither needs a sign-in, or names a repository. */
export function issuerRoutes({ settings, store: { signingKeys } }: Services): Hono {
  return new Hono()
    .get(DISCOVERY_PATH, (context) => {
      const issuer = issuerOf(settings);
      if (!issuer.ok) return context.json({ error: issuer.problems[0]?.summary }, 503);
      const document = {
        issuer: issuer.value,
        jwks_uri: issuer.value + JWKS_PATH,
        response_types_supported: ["id_token"],
        subject_types_supported: ["public"],
        id_token_signing_alg_values_supported: ["RS256"],
        scopes_supported: ["openid"],
        claims_supported: CLAIMS,
      };
      return context.json(document, 200, PUBLIC);
    })
    .get(JWKS_PATH, async (context) => {
      const keys = listed(await signingKeys.current(Date.now())).map(({ id, privateKey }) => {
        const { kty, n, e } = createPublicKey(privateKey).export({ format: "jwk" });
        return { kid: id, kty, alg: "RS256", use: "sig", n, e };
      });
      return context.json({ keys }, 200, PUBLIC);
    });
}

/** For operators. */
export function signingKeyRoutes({ store: { signingKeys }, log }: Services): Hono {
  async function list(context: Context): Promise<Response> {
    const all = listed(await signingKeys.current(Date.now()));
    const keys = all.map(({ id, status, signsFrom }) => ({ id, status, signsFrom }));
    return context.json({ keys } satisfies SigningKeysReply);
  }
  return new Hono().get("/", list).post("/", async (context) => {
    const order = SigningKeysRequest.safeParse(await context.req.json().catch(() => undefined));
    if (!order.success) return context.json({ error: "Give `kind` as `rotate` or `revoke`." }, 400);
    await (order.data.kind === "revoke" ? signingKeys.revoke() : signingKeys.rotate(Date.now()));
    log.warn(`An operator has ${order.data.kind}d the keys that sign identity tokens.`);
    return list(context);
  });
}
