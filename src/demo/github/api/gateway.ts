import { createHash, randomUUID } from "node:crypto";
import { Hono, type Context } from "hono";
import { faultBody, faultResponse, type FaultControls } from "../faults.ts";
import { allows, type Permission } from "../permissions.ts";
import type { RateLimiter } from "../rate-limits.ts";
import { GRAPHQL_ROUTE, ROUTES, type Route } from "../routes.ts";
import { breach, failure, notFound, type Call, type Reply, type Services } from "./call.ts";

export interface Exchange {
  /** Real milliseconds, at arrival. */
  readonly at: number;
  readonly method: string;
  /** The path itself when no route matched. */
  readonly route: string;
  /** Without /api/v3. */
  readonly path: string;
  readonly query: Readonly<Record<string, string>>;
  readonly requestBody: unknown;
  /** 0 for a hang. */
  readonly status: number;
  readonly responseBody: unknown;
  readonly permission: Permission | null;
  readonly injected: boolean;
}

export interface Gateway {
  readonly services: Services;
  readonly limiter: RateLimiter | undefined;
  readonly controls: FaultControls;
  readonly traffic: Exchange[];
  readonly violations: string[];
}

/** REST and GraphQL. It also answers every path that nothing else serves. */
export function apiRouter(gateway: Gateway): Hono {
  const router = new Hono();
  for (const route of ROUTES) {
    const pattern = route.route.replace(/\{(\w+)\}/g, ":$1").replace(/:(ref|branch)$/, "$&{.+}");
    const prefix = route.route === GRAPHQL_ROUTE ? "/api" : "/api/v3";
    router.on(route.method, prefix + pattern, (context) => exchange(gateway, context, route));
  }
  return router.all("*", (context) => exchange(gateway, context, undefined));
}

async function exchange(gateway: Gateway, context: Context, route: Route | undefined): Promise<Response> {
  const { req } = context;
  const url = new URL(req.url);
  const path = url.pathname.replace(/^\/api(\/v3)?(?=\/)/, "");
  const request = { method: req.method, route: route?.route ?? path, path };
  const arrival = { ...request, at: Date.now(), query: req.query(), permission: route?.permission ?? null };
  // A client that dies in mid-request has asked for nothing.
  const text = req.method === "GET" ? "" : await req.text().catch(() => undefined);
  if (text === undefined) return new Response(null, { status: 400 });
  const requestBody = parseJson(text);

  const perform = async (): Promise<Reply> => {
    const call = { ...gateway.services, url, params: req.param(), query: arrival.query, body: requestBody };
    const reply = await dispatch(gateway, route, call, req.header("authorization"), req.header("if-none-match"));
    const record = (violation: unknown): void => {
      gateway.violations.push(`${req.method} ${path}: ${String(violation)}`);
    };
    if (reply.violation !== undefined) record(reply.violation);
    reply.aftermath?.catch(record);
    return reply;
  };

  const fault = gateway.controls.fault?.(request);
  if (fault) {
    if (fault.afterEffect) await perform();
    const status = "hang" in fault ? 0 : fault.status;
    gateway.traffic.push({ ...arrival, requestBody, status, responseBody: faultBody(fault), injected: true });
    return faultResponse(fault, req.raw);
  }

  const { status, body, headers } = await perform();
  const json = body === undefined ? "" : serialize(body);
  gateway.traffic.push({ ...arrival, requestBody, status, responseBody: parseJson(json), injected: false });
  const date = new Date(gateway.services.site.clock.now()).toUTCString();
  return new Response(json || null, {
    status,
    headers: { "content-type": "application/json; charset=utf-8", date, ...headers },
  });
}

async function dispatch(
  gateway: Gateway,
  route: Route | undefined,
  call: Call,
  authorization = "",
  knownTag?: string,
): Promise<Reply> {
  if (!route) return { ...notFound(), violation: "unknown route" };
  if (typeof call.body === "string") return breach(400, "Problems parsing JSON");
  const [, scheme = "", secret = ""] = /^(bearer|token) (\S+)$/i.exec(authorization) ?? [];

  if (route.permission === null) {
    if (route.anonymous) return route.handle(call);
    const refusal = await call.credentials.jwtRefusal(scheme.toLowerCase() === "bearer" ? secret : "");
    return refusal === undefined ? route.handle(call) : failure(401, refusal);
  }

  const login = call.credentials.authorizations.holder(secret);
  if (login !== undefined) return route.asUser?.({ ...call, login }) ?? breach(403, "Not for a user access token");

  const token = call.credentials.token(secret);
  if (!token) return failure(401, "Bad credentials");
  const isQuery = route.route === GRAPHQL_ROUTE;
  const createsContent = !isQuery && route.method !== "GET";
  const limiter = token.user === undefined ? gateway.limiter : undefined;
  const admission = limiter?.admit(token.installation, isQuery ? "graphql" : "core", createsContent);
  const headers = { ...admission?.headers, "x-accepted-github-permissions": route.permission.replace(":", "=") };
  if (admission?.refusal !== undefined) return { ...breach(403, admission.refusal), headers };
  if (!allows(token.permissions, route.permission)) {
    const violation = `needs ${route.permission}`;
    return { ...failure(403, "Resource not accessible by integration"), headers, violation };
  }
  const reply = await route.handle({ ...call, token });
  if (route.method !== "GET" || reply.status !== 200) return { ...reply, headers: { ...headers, ...reply.headers } };
  // The tag covers the body alone, so a 304 says nothing of further pages.
  const etag = `W/"${createHash("sha256")
    .update(secret + serialize(reply.body))
    .digest("hex")}"`;
  if (etag !== knownTag) return { ...reply, headers: { ...headers, ...reply.headers, etag } };
  limiter?.refund(token.installation);
  return { status: 304, body: undefined, headers: { ...headers, etag } };
}

/** Text that is not JSON stays text, so that the traffic shows what was sent. */
function parseJson(text: string): unknown {
  try {
    return text === "" ? undefined : JSON.parse(text);
  } catch {
    return text;
  }
}

/** Writes a bigint as a bare number, which JSON.stringify cannot do on Node 20. */
function serialize(body: unknown): string {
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
