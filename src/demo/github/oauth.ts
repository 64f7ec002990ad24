import { createHash, randomBytes } from "node:crypto";
import { Hono, type Context } from "hono";
import { html } from "hono/html";
import { z } from "zod";
import { settingsPage, type Markup } from "./settings/page.ts";
import type { AppSettings, Site } from "./site.ts";

const CODE_MILLISECONDS = 10 * 60_000;
const TOKEN_SECONDS = 8 * 60 * 60;
const REFRESH_SECONDS = 15_897_600;

const authorizeQuery = z
  .object({
    client_id: z.string(),
    redirect_uri: z.string().optional(),
    state: z.string().optional(),
    code_challenge: z.string().length(43).optional(),
    code_challenge_method: z.literal("S256").optional(),
  })
  .refine((query) => (query.code_challenge === undefined) === (query.code_challenge_method === undefined));

const tokenRequest = z.record(z.string(), z.string()).catch({});

interface Grant {
  readonly login: string;
  readonly expiresAt: number;
}

/** The App's OAuth client, and what people have granted it. */
export class Authorizations {
  /** Undefined until an App is registered. */
  client: { readonly id: string; readonly secret: string } | undefined;
  readonly codes = new Map<string, Grant & { readonly callback: string; readonly challenge: string | undefined }>();
  /** User access tokens, by secret. */
  readonly tokens = new Map<string, Grant>();

  renew(): void {
    this.client = { id: `Iv23${randomBytes(8).toString("hex")}`, secret: randomBytes(20).toString("hex") };
    this.codes.clear();
    this.tokens.clear();
  }

  mint(login: string): string {
    const secret = `ghu_${randomBytes(18).toString("hex")}`;
    this.tokens.set(secret, { login, expiresAt: Date.now() + TOKEN_SECONDS * 1000 });
    return secret;
  }

  /** Whose user access token this is. */
  holder(secret: string): string | undefined {
    const grant = this.tokens.get(secret);
    return grant && grant.expiresAt > Date.now() ? grant.login : undefined;
  }
}

function choicePage(site: Site): Markup {
  const logins = new Set(site.repositories.flatMap(({ roles }) => [...roles.keys()]));
  return settingsPage(
    `Authorize ${site.app.name}`,
    html`<p>This stands in for GitHub, and asks for no password. Sign in as:</p>
      <form method="post">
        ${[...logins].map((login) => html`<button name="login" value="${login}">${login}</button>`)}
        <hr />
        <button>Cancel</button>
      </form>`,
  );
}

/**
 * GitHub's web application flow [D generating-a-user-access-token-for-a-github-app]. Where GitHub asks for a password,
 * this asks whom to sign in as. The form of its refusals is [unverified].
 */
export function oauthRouter(site: Site, authorizations: Authorizations, settings: AppSettings): Hono {
  const authorize = async (context: Context): Promise<Response> => {
    const query = authorizeQuery.safeParse(context.req.query()).data;
    if (!query || query.client_id !== authorizations.client?.id) return context.text("Not Found", 404);
    const callback = query.redirect_uri ?? settings.callbackUrls[0] ?? "";
    if (!settings.callbackUrls.includes(callback))
      return context.text("The redirect_uri is not associated with this application.", 400);
    if (context.req.method !== "POST") return context.html(choicePage(site));

    const { login } = await context.req.parseBody();
    const back = new URL(callback);
    if (typeof login === "string") {
      const [code, expiresAt] = [randomBytes(10).toString("hex"), Date.now() + CODE_MILLISECONDS];
      authorizations.codes.set(code, { login, callback, challenge: query.code_challenge, expiresAt });
      back.searchParams.set("code", code);
    } else back.searchParams.set("error", "access_denied");
    if (query.state !== undefined) back.searchParams.set("state", query.state);
    return context.redirect(back.href);
  };

  const redeem = (request: Record<string, string | undefined>): Record<string, string | number> => {
    const { client_id, client_secret, code = "", redirect_uri, code_verifier = "" } = request;
    const { client } = authorizations;
    if (!client || client_id !== client.id || client_secret !== client.secret)
      return { error: "incorrect_client_credentials" };
    const grant = authorizations.codes.get(code);
    authorizations.codes.delete(code);
    const proof = createHash("sha256").update(code_verifier).digest("base64url");
    if (!grant || grant.expiresAt <= Date.now() || (grant.challenge ?? proof) !== proof)
      return { error: "bad_verification_code" };
    if ((redirect_uri ?? grant.callback) !== grant.callback) return { error: "redirect_uri_mismatch" };
    return {
      access_token: authorizations.mint(grant.login),
      expires_in: TOKEN_SECONDS,
      refresh_token: `ghr_${randomBytes(38).toString("hex")}`,
      refresh_token_expires_in: REFRESH_SECONDS,
      scope: "",
      token_type: "bearer",
    };
  };

  return new Hono()
    .on(["GET", "POST"], "/login/oauth/authorize", authorize)
    .post("/login/oauth/access_token", async (context) => {
      const { req } = context;
      const body: unknown = await (req.header("content-type")?.includes("json") ? req.json() : req.parseBody());
      // A refusal is a 200 too, and the answer is a form unless JSON was asked for.
      const answer = redeem({ ...req.query(), ...tokenRequest.parse(body) });
      if (req.header("accept")?.includes("application/json")) return context.json(answer);
      const form = new URLSearchParams(
        Object.entries(answer).map(([name, value]): [string, string] => [name, String(value)]),
      );
      return context.body(form.toString(), 200, { "content-type": "application/x-www-form-urlencoded" });
    });
}
