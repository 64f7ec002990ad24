import { createHash } from "node:crypto";
import type { Hono } from "hono";
import { clientFault, failure, type Call, type Reply } from "../../../../src/demo/github/api/call.ts";
import {
  apiRouter,
  credentialOf,
  dispatch,
  parseJson,
  respond,
  serialize,
  type ApiRequest,
} from "../../../../src/demo/github/api/gateway.ts";
import type { Permission } from "../../../../src/demo/github/permissions.ts";
import { GRAPHQL_ROUTE, type Route } from "../../../../src/demo/github/routes.ts";
import type { Site } from "../../../../src/demo/github/site.ts";
import { faultBody, withFault } from "../faults.ts";
import { isPersonal } from "../personal-tokens.ts";
import { ROUTES } from "../routes.ts";
import type { Extras, FullServices } from "../services.ts";

export interface Exchange {
  /** Real milliseconds, at arrival. */
  readonly at: number;
  readonly method: string;
  /** The path itself when no route matched. */
  readonly route: string;
  /** Without /api/v3. */
  readonly path: string;
  readonly query: Call["query"];
  readonly requestBody: unknown;
  /** 0 for a hang. */
  readonly status: number;
  readonly responseBody: unknown;
  readonly permission: Permission | null;
  readonly injected: boolean;
}

type FullCall = Call & ApiRequest & Extras;

/** The API with faults, replicas, rate limits and ETags. Each exchange is added to `traffic`. */
export function fullApiRouter(services: FullServices, traffic: Exchange[]): Hono {
  const { site, replicas, misbehaviour, credentials } = services;
  return apiRouter(ROUTES, async (received, route, context) => {
    const { method, path, query, params, body: requestBody, authorization } = received;
    const target = { method, route: route?.route ?? path, path };
    const arrival = { ...target, at: Date.now(), query, requestBody, permission: route?.permission ?? null };
    const reads = method === "GET" || route?.route === GRAPHQL_ROUTE;
    const byPerson = authorization === undefined || isPersonal(credentials, credentialOf(received).secret);
    const request = { ...target, byPerson };
    const fault = misbehaviour.faultOf(request, reads ? "read" : "write");

    const log = (status: number, responseBody: unknown): void => {
      traffic.push({ ...arrival, status, responseBody, injected: fault !== undefined });
    };
    const answer = (from: Site): Promise<Reply> =>
      dispatchWithinLimits(
        route,
        { ...services, ...received, site: from, request },
        context.req.header("if-none-match"),
      );
    const serve = async (): Promise<Response> => {
      const reply = await (reads
        ? answer(replicas.siteFor(request))
        : replicas.change(site.repository(params.owner ?? "", params.repo ?? ""), () => answer(site)));
      if (!fault || "cut" in fault)
        log(reply.status, reply.body === undefined ? undefined : parseJson(serialize(reply.body)));
      return respond(services, received, reply);
    };

    if (!fault || "cut" in fault) return withFault(fault, context, serve);
    // A test that sees a hanging request in the traffic can rely on its effect.
    if (fault.afterEffect) await serve();
    log("hang" in fault ? 0 : fault.status, faultBody(fault));
    return withFault({ ...fault, afterEffect: false }, context, serve);
  });
}

/**
 * `x-accepted-github-permissions` is from [D troubleshooting-the-rest-api], and conditional requests from
 * [D best-practices-for-using-the-rest-api]. That an ETag depends on the token is [unverified].
 */
async function dispatchWithinLimits(
  route: Route<Extras> | undefined,
  call: FullCall,
  knownTag?: string,
): Promise<Reply> {
  const token = call.credentials.token(credentialOf(call).secret);
  if (!token || !route?.permission || typeof call.body === "string") return dispatch(route, call);

  const early = call.misbehaviour.earlyRefusal(token, call.request);
  if (early === "unknown") return failure(401, "Bad credentials");
  if (early === "ungranted") return failure(403, "Resource not accessible by integration");
  const isQuery = route.route === GRAPHQL_ROUTE;
  const createsContent = !isQuery && route.method !== "GET";
  const limiter = token.user === undefined ? call.limiter : undefined;
  const admission = limiter?.admit(token.installation, isQuery ? "graphql" : "core", createsContent);
  const headers = { ...admission?.headers, "x-accepted-github-permissions": route.permission.replace(":", "=") };
  if (admission?.refusal !== undefined) return { ...clientFault(403, admission.refusal), headers };
  const reply = await dispatch(route, call);
  if (route.method !== "GET" || reply.status !== 200) return { ...reply, headers: { ...headers, ...reply.headers } };
  // The tag covers the body alone, so a 304 says nothing of further pages.
  const etag = `W/"${createHash("sha256")
    .update(token.secret + serialize(reply.body))
    .digest("hex")}"`;
  if (etag !== knownTag) return { ...reply, headers: { ...headers, ...reply.headers, etag } };
  limiter?.refund(token.installation);
  return { status: 304, body: undefined, headers: { ...headers, etag } };
}
