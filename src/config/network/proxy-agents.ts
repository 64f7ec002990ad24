import type { Agent } from "node:http";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import type { Environment } from "../environment/environment.ts";
import { proxyFor } from "./proxy.ts";

/** For a client of `node:http`. Undefined where `url` is reached directly. `signal` ends its connections. */
export function proxyAgentFor(url: URL, environment: Environment, signal?: AbortSignal): Agent | undefined {
  const proxy = proxyFor(url, environment);
  if (proxy === undefined) return undefined;
  return url.protocol === "https:"
    ? new HttpsProxyAgent(proxy.href, { signal })
    : new HttpProxyAgent(proxy.href, { signal });
}
