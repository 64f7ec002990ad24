import { createHash, randomBytes } from "node:crypto";
import { Hono, type Context } from "hono";
import { z } from "zod";
import { seal, unseal } from "../../protocol/artifacts/seal.ts";
import type { GitHubUsers } from "../github/accounts/users.ts";
import type { Services } from "../services.ts";
import { Cookies, SESSION_COOKIE } from "./cookies.ts";
import { refuse, signInFailed, signInUnfinished, WRONG_ORIGIN } from "./refusals.ts";

const ATTEMPT_SECONDS = 10 * 60;
const SESSION_SECONDS = 8 * 60 * 60;
const LONGEST_RETURN = 1000;
/** Set from the redirect to GitHub until GitHub sends the person back. */
const AT_GITHUB_COOKIE = "away";
/** A sign-in that starts within this time of another comes from a second tab, and does not mean that GitHub refused. */
const ROUND_TRIP_MS = 2000;
const STATE = /^[\w-]{22}$/;

const Attempt = z.object({ v: z.literal(1), verifier: z.string(), returnTo: z.string(), until: z.number() });

const REMEDIES = new Map([
  [
    "access_denied",
    "You did not authorize the App on GitHub, or may not: a private App is only for its organisation's members.",
  ],
  ["bad_verification_code", "GitHub's code has expired, or was used already."],
  ["unverified_user_email", "GitHub wants you to verify your primary email address first."],
  ["incorrect_client_credentials", "An operator must check `GITHUB_CLIENT_ID` and `GITHUB_CLIENT_SECRET`."],
  ["redirect_uri_mismatch", "An operator must list `PLANLOCK_URL/auth/callback` as a callback URL of the App."],
]);

/** Always an address under `origin`, whatever was asked for. */
export function returnAddress(origin: string, wanted = "/"): string {
  const url = URL.canParse(wanted, origin) ? new URL(wanted, origin) : undefined;
  const path = url?.origin === origin && url.href.startsWith(`${origin}/`) ? url.pathname + url.search : "/";
  return origin + (path.startsWith("/auth/") || path.length > LONGEST_RETURN ? "/" : path);
}

/** At the console's own address, so that the attempt's cookie is set where GitHub sends people back to. */
export function signInUrl(origin: string, returnTo: string): string {
  return `${origin}/auth/login?${new URLSearchParams({ return: returnTo }).toString()}`;
}

/** An attempt lives in a sealed cookie named by its state: any replica can finish it, and each tab has its own. */
export function signInRoutes({ settings, store, log }: Services, users: GitHubUsers, origin: string): Hono {
  const cookies = new Cookies(origin);
  const callback = `${origin}/auth/callback`;

  const takeAttempt = (context: Context, state: string): z.infer<typeof Attempt> | undefined => {
    const sealed = STATE.test(state) ? cookies.get(context, `attempt-${state}`) : undefined;
    if (sealed === undefined) return undefined;
    cookies.clear(context, `attempt-${state}`);
    const plain = unseal(settings.keys, `sign-in:${state}`, Buffer.from(sealed, "base64url"));
    const attempt = plain && Attempt.safeParse(JSON.parse(plain.toString())).data;
    return attempt !== undefined && Date.now() < attempt.until ? attempt : undefined;
  };
  const endSession = async (context: Context): Promise<void> => {
    const secret = cookies.get(context, SESSION_COOKIE);
    if (secret !== undefined) await store.sessions.end(secret);
  };

  return new Hono()
    .get("/login", (context) => {
      const [state, verifier] = [randomBytes(16).toString("base64url"), randomBytes(32).toString("base64url")];
      const returnTo = returnAddress(origin, context.req.query("return"));
      if (Date.now() - Number(cookies.get(context, AT_GITHUB_COOKIE)) > ROUND_TRIP_MS) {
        cookies.clear(context, AT_GITHUB_COOKIE);
        return refuse(context, signInUnfinished(signInUrl(origin, returnTo)));
      }
      const attempt = { v: 1, verifier, returnTo, until: Date.now() + ATTEMPT_SECONDS * 1000 };
      const sealed = seal(settings.keys, `sign-in:${state}`, Buffer.from(JSON.stringify(attempt)));
      cookies.set(context, `attempt-${state}`, sealed.toString("base64url"), ATTEMPT_SECONDS);
      cookies.set(context, AT_GITHUB_COOKIE, String(Date.now()), ATTEMPT_SECONDS);
      const challenge = createHash("sha256").update(verifier).digest("base64url");
      return context.redirect(users.authorizeUrl(callback, state, challenge));
    })
    .get("/callback", async (context) => {
      const { state = "", code, error = "" } = context.req.query();
      cookies.clear(context, AT_GITHUB_COOKIE);
      const attempt = takeAttempt(context, state);
      if (attempt === undefined) {
        const reason = "This sign-in took over ten minutes, was used already, or began in another browser.";
        return refuse(context, signInFailed(reason, signInUrl(origin, "/")));
      }
      const grant = code === undefined ? { error } : await users.exchange(callback, code, attempt.verifier);
      if ("error" in grant) {
        const reason = REMEDIES.get(grant.error) ?? "GitHub refused it.";
        log.warn({ reason }, "A sign-in failed.");
        return refuse(context, signInFailed(reason, signInUrl(origin, attempt.returnTo)));
      }
      const session = { login: await users.login(grant.access_token), token: grant.access_token };
      const seconds = Math.min(grant.expires_in ?? SESSION_SECONDS, SESSION_SECONDS);
      await endSession(context);
      cookies.set(context, SESSION_COOKIE, await store.sessions.begin(session, seconds), seconds);
      log.info({ login: session.login }, "Someone signed in to the console.");
      return context.redirect(attempt.returnTo);
    })
    .post("/logout", async (context) => {
      const own = context.req.header("sec-fetch-site") === "same-origin" || context.req.header("origin") === origin;
      if (!own) return refuse(context, WRONG_ORIGIN);
      await endSession(context);
      cookies.clear(context, SESSION_COOKIE);
      return context.redirect("/", 303);
    });
}
