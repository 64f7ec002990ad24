import { once } from "node:events";
import { ServerResponse } from "node:http";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Context } from "hono";
import { failure } from "../../../src/demo/github/api/call.ts";

export interface FaultRequest {
  readonly method: string;
  /** The OpenAPI template, "/graphql", "git", "lfs" or "releases". */
  readonly route: string;
  readonly path: string;
  /** A seed spares these: no test can have a person try again. */
  readonly byPerson?: boolean;
}

/**
 * With `afterEffect` the request is carried out first, and only its answer is lost. With `cut` it is carried out too,
 * and the connection closes after the answer's headers, its ETag among them, and half of its body. 502s and writes that
 * land and then fail are only reported [R renovatebot/renovate#513, probot/probot#921]. Any connection can break off;
 * how often GitHub's do is [unverified].
 */
export type Fault = { readonly afterEffect?: boolean } & (
  | { readonly status: number; readonly headers?: Record<string, string>; readonly body?: unknown }
  | { readonly hang: true }
  | { readonly cut: true }
);

export function faultBody(fault: Fault): unknown {
  return "status" in fault ? (fault.body ?? failure(fault.status, "Injected fault").body) : undefined;
}

/** A hang lasts until the connection closes, whether the client gives up or the stand-in stops. */
export async function withFault(
  fault: Fault | undefined,
  context: Context,
  serve: () => Response | Promise<Response>,
): Promise<Response> {
  if (!fault) return serve();
  if ("cut" in fault) return cutOff(await serve(), context);
  if (fault.afterEffect) await serve();
  if ("hang" in fault) {
    const { signal } = context.req.raw;
    if (!signal.aborted) await once(signal, "abort");
    return new Response(null, { status: 504 });
  }
  const body = faultBody(fault);
  const init = { status: fault.status, headers: fault.headers };
  return typeof body === "string" ? new Response(body, init) : Response.json(body, init);
}

/** An answer with no body, such as a 304, is whole once its headers are sent. */
async function cutOff(response: Response, { env }: Context): Promise<Response> {
  const { outgoing } = env;
  if (!response.body || !(outgoing instanceof ServerResponse)) return response;
  const body = Buffer.from(await response.arrayBuffer());
  outgoing.writeHead(response.status, { ...Object.fromEntries(response.headers), "content-length": body.length });
  outgoing.write(body.subarray(0, body.length >> 1), () => outgoing.socket?.end());
  return RESPONSE_ALREADY_SENT;
}
