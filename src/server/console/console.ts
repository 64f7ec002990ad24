import { Hono, type Context } from "hono";
import type { ConsoleSettings } from "../../config/environment/server-settings.ts";
import { GitHubUsers, TokenRefused } from "../github/accounts/users.ts";
import type { Services } from "../services.ts";
import type { Session } from "../store/sessions.ts";
import { Access } from "./access.ts";
import { assetRoutes } from "./assets.ts";
import { Cookies, SESSION_COOKIE } from "./cookies.ts";
import { guardHeaders } from "./headers.ts";
import { ROUTES } from "./pages.ts";
import { needsWrite, NOT_FOUND, OFF, refuse, signedOut, UNAVAILABLE, wantsJson } from "./refusals.ts";
import { API_PATH, type ConsoleRoute, type PageRequest } from "./route.ts";
import { signInRoutes, signInUrl } from "./sign-in.ts";

/** Every path that the console answers for, on or off. */
const CONSOLE_PATHS = ["/", "/queue", "/repos/*", "/auth/*", "/assets/*", `${API_PATH}/*`];

const UNKNOWN_PAGE: ConsoleRoute = { path: "*", access: "signed-in", respond: async () => undefined };

/** Checks the viewer's session and access, and only then runs a route's handler. No handler is reached another way. */
function accessGuard(
  services: Services,
  users: GitHubUsers,
  { url, accessMs }: ConsoleSettings,
): (route: ConsoleRoute, context: Context) => Promise<Response> {
  const { sessions } = services.store;
  const access = new Access(services, users, accessMs);
  const cookies = new Cookies(url);

  const toSignIn = async (context: Context): Promise<Response> => {
    const { pathname, search } = new URL(context.req.url);
    const href = signInUrl(url, pathname + search);
    if (wantsJson(context) || context.req.header("x-refresh") !== undefined) return refuse(context, signedOut(href));
    return pathname === "/" ? refuse(context, { ...signedOut(href), status: 200 }) : context.redirect(href);
  };

  const respond = async (route: ConsoleRoute, context: Context, session: Session): Promise<Response> => {
    const { login } = session;
    const request: PageRequest = { services, context, login, readable: () => access.all(session) };
    if (route.access === "signed-in") return (await route.respond(request)) ?? refuse(context, NOT_FOUND, login);

    const { owner = "", repo = "" } = context.req.param();
    const readable = await access.to(session, owner, repo);
    if (readable === undefined) return refuse(context, NOT_FOUND, login);
    if (route.access === "write" && !readable.canWrite) return refuse(context, needsWrite(readable.repository), login);
    return (await route.respond({ ...request, ...readable })) ?? refuse(context, NOT_FOUND, login);
  };

  return async (route, context) => {
    const secret = cookies.get(context, SESSION_COOKIE);
    const session = secret === undefined ? undefined : await sessions.find(secret);
    if (secret === undefined || session === undefined) return toSignIn(context);
    try {
      return await respond(route, context, session);
    } catch (error) {
      if (!(error instanceof TokenRefused)) throw error;
      await sessions.end(secret);
      cookies.clear(context, SESSION_COOKIE);
      return toSignIn(context);
    }
  };
}

export function consoleRoutes(services: Services): Hono {
  const { settings, log } = services;
  const router = new Hono();
  const headers = guardHeaders(settings.console?.url.startsWith("https:") ?? false);
  for (const path of CONSOLE_PATHS) router.use(path, headers);
  router.route("/assets", assetRoutes());
  if (settings.console === undefined) return router.on("ALL", CONSOLE_PATHS, (context) => refuse(context, OFF));

  const users = new GitHubUsers(settings, settings.console, services.pauses);
  const guard = accessGuard(services, users, settings.console);
  router.route("/auth", signInRoutes(services, users, settings.console.url));
  for (const route of ROUTES) router.get(route.path, (context) => guard(route, context));
  return router
    .get("/auth/*", (context) => refuse(context, NOT_FOUND))
    .on("GET", CONSOLE_PATHS, (context) => guard(UNKNOWN_PAGE, context))
    .on("ALL", CONSOLE_PATHS, (context) => context.text("The console is read-only.\n", 405, { allow: "GET, HEAD" }))
    .onError((error, context) => {
      log.warn({ path: context.req.path, reason: error.message }, "A console request failed.");
      return refuse(context, UNAVAILABLE);
    });
}
