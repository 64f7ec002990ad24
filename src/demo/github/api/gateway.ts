import { randomUUID } from "node:crypto";
import { Hono, type Context } from "hono";
import { allows } from "../permissions.ts";
import { GRAPHQL_ROUTE, type Route } from "../routes.ts";
import { clientFault, failure, notFound, type Call, type Reply, type Services } from "./call.ts";

/** One request to the REST or GraphQL API. */
export interface ApiRequest extends Pick<Call, "url" | "params" | "query" | "body"> {
  readonly method: string;
  /** Without /api/v3. */
  readonly path: string;
  readonly authorization: string | undefined;
}

/** Reads each request for `serve`. It also takes every path that nothing else serves, with no route. */
export function apiRouter<Extra>(
  routes: readonly Route<Extra>[],
  serve: (request: ApiRequest, route: Route<Extra> | undefined, context: Context) => Promise<Response>,
): Hono {
  const handle = async (context: Context, route?: Route<Extra>): Promise<Response> => {
    const { req } = context;
    // A client that dies in mid-request has asked for nothing.
    const text = req.method === "GET" ? "" : await req.text().catch(() => undefined);
    if (text === undefined) return new Response(null, { status: 400 });
    const url = new URL(req.url);
    const path = url.pathname.replace(/^\/api(\/v3)?(?=\/)/, "");
    const given = { params: req.param(), query: req.query(), body: parseJson(text) };
    return serve(
      { method: req.method, url, path, authorization: req.header("authorization"), ...given },
      route,
      context,
    );
  };
  const router = new Hono();
  for (const route of routes) {
    const pattern = route.route.replace(/\{(\w+)\}/g, ":$1").replace(/:(ref|branch)$/, "$&{.+}");
    const prefix = route.route === GRAPHQL_ROUTE ? "/api" : "/api/v3";
    router.on(route.method, prefix + pattern, (context) => handle(context, route));
  }
  return router.all("*", (context) => handle(context));
}

export function credentialOf({ authorization = "" }: ApiRequest): { scheme: string; secret: string } {
  const [, scheme = "", secret = ""] = /^(bearer|token) (\S+)$/i.exec(authorization) ?? [];
  return { scheme: scheme.toLowerCase(), secret };
}

/** Checks the credential, and calls the route's handler. The refusals are from [D troubleshooting-the-rest-api]. */
export async function dispatch<Extra>(
  route: Route<Extra> | undefined,
  call: Call & ApiRequest & Extra,
): Promise<Reply> {
  if (!route) return { ...notFound(), violation: "unknown route" };
  if (typeof call.body === "string") return clientFault(400, "Problems parsing JSON");
  const { scheme, secret } = credentialOf(call);

  if (route.permission === null) {
    if (route.anonymous) return route.handle(call);
    const refusal = await call.credentials.jwtRefusal(scheme === "bearer" ? secret : "");
    return refusal === undefined ? route.handle(call) : failure(401, refusal);
  }

  const login = call.credentials.authorizations.holder(secret);
  if (login !== undefined) return route.asUser?.({ ...call, login }) ?? clientFault(403, "Not for a user access token");

  const token = call.credentials.token(secret);
  if (!token) return failure(401, "Bad credentials");
  if (allows(token.permissions, route.permission)) return route.handle({ ...call, token });
  return { ...failure(403, "Resource not accessible by integration"), violation: `needs ${route.permission}` };
}

/** Also records what the reply says was wrong with the request. */
export function respond({ site, violations }: Services, { method, path }: ApiRequest, reply: Reply): Response {
  const { status, body, headers, violation, webhooksSent } = reply;
  const record = (problem: unknown): void => void violations.push(`${method} ${path}: ${String(problem)}`);
  if (violation !== undefined) record(violation);
  webhooksSent?.catch(record);
  const date = new Date(site.clock.now()).toUTCString();
  return new Response(body === undefined ? null : serialize(body), {
    status,
    headers: { "content-type": "application/json; charset=utf-8", date, ...headers },
  });
}

/** Text that is not JSON stays text, so that the traffic shows what was sent. */
export function parseJson(text: string): unknown {
  try {
    return text === "" ? undefined : JSON.parse(text);
  } catch {
    return text;
  }
}

/** Writes a bigint as a bare number, which JSON.stringify cannot do on Node 20. */
export function serialize(body: unknown): string {
  try {
    return JSON.stringify(body);
  } catch {
    // Few bodies hold one, and a replacer is many times slower.
  }
  const mark = randomUUID();
  return JSON.stringify(body, (_key, value: unknown) => (typeof value === "bigint" ? `${mark}${value}${mark}` : value))
    .replaceAll(`"${mark}`, "")
    .replaceAll(`${mark}"`, "");
}
