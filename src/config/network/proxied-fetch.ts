import type { Environment } from "../environment/environment.ts";
import { hasProxy, proxyFor } from "./proxy.ts";

/**
 * Sends every `fetch` of this thread through the proxy that `environment` names. Not undici's `EnvHttpProxyAgent`,
 * which reads no ranges in `NO_PROXY` and takes `HTTP_PROXY` for HTTPS too, so that it would disagree with git.
 */
export async function useProxy(environment: Environment): Promise<void> {
  if (!hasProxy(environment)) return;
  const { Agent, Pool, ProxyAgent, setGlobalDispatcher } = await import("undici");
  setGlobalDispatcher(
    new Agent({
      factory(origin, options) {
        const proxy = proxyFor(new URL(origin), environment);
        if (proxy === undefined) return new Pool(origin, options);
        // Many proxies allow a tunnel only to port 443.
        return new ProxyAgent({ uri: proxy.origin, token: proxy.authorization, proxyTunnel: false });
      },
    }),
  );
}
