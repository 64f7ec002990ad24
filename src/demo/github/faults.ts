import { once } from "node:events";
import { failure } from "./api/call.ts";

export interface FaultRequest {
  readonly method: string;
  /** The OpenAPI template, "/graphql", "git" or "releases". */
  readonly route: string;
  readonly path: string;
}

/** With `afterEffect` the request is carried out first, and only its answer is lost. */
export type Fault = { readonly afterEffect?: boolean } & (
  | { readonly status: number; readonly headers?: Record<string, string>; readonly body?: unknown }
  | { readonly hang: true }
);

export interface FaultControls {
  fault: ((request: FaultRequest) => Fault | undefined) | undefined;
}

export function faultBody(fault: Fault): unknown {
  return "hang" in fault ? undefined : (fault.body ?? failure(fault.status, "Injected fault").body);
}

/** A hang lasts until the connection closes, whether the client gives up or the stand-in stops. */
export async function faultResponse(fault: Fault, request: Request): Promise<Response> {
  if ("hang" in fault) {
    if (!request.signal.aborted) await once(request.signal, "abort");
    return new Response(null, { status: 504 });
  }
  const body = faultBody(fault);
  const init = { status: fault.status, headers: fault.headers };
  return typeof body === "string" ? new Response(body, init) : Response.json(body, init);
}
