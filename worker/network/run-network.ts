import { type Environment, given } from "../../src/config/environment/environment.ts";
import { authorityBundle } from "../../src/config/network/authorities.ts";
import { directHosts, proxyOf, proxyVariables, type Scheme, SCHEMES } from "../../src/config/network/proxy.ts";
import { writeAuthorities } from "../engines/tools-directory.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import { portOf } from "./limit/destination.ts";
import type { HostAndPort, NetworkLimit } from "./limit/network-limit.ts";
import { protectDatabase } from "./limit/services.ts";
import { RelayProcess } from "./relay-process.ts";

/** Go and OpenSSL, git, curl, the AWS tools, Python's requests, and Node. */
const AUTHORITY_VARIABLES = [
  "SSL_CERT_FILE",
  "GIT_SSL_CAINFO",
  "CURL_CA_BUNDLE",
  "AWS_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "NODE_EXTRA_CA_CERTS",
];

/** The worker's network limit, proxy and private certificate authority, as the tools in its runs get them. */
export class RunNetwork {
  /** Undefined under `network: host` and `sandbox: none`. */
  readonly limit: NetworkLimit | undefined;
  /** A proxy's own address, or the relay that stands before it. */
  readonly #proxies = new Map<Scheme, string | RelayProcess>();
  readonly #direct: string[];
  readonly #authorities: string | undefined;
  readonly #serverUrl: string;

  constructor(environment: Environment, limit: NetworkLimit | undefined, serverUrl: string) {
    this.limit = limit;
    this.#serverUrl = serverUrl;
    this.#direct = directHosts(environment);
    this.#authorities = authorityBundle(environment);
    const relays = new Map<string, RelayProcess>();
    for (const scheme of SCHEMES) {
      const proxy = proxyOf(environment, scheme);
      if (proxy === undefined) continue;
      // The proxy would connect a run to what the limit denies.
      const url = new URL(proxy.origin);
      limit?.protect({ host: url.hostname, port: portOf(url) });
      const needsRelay = limit !== undefined || proxy.authorization !== undefined;
      if (needsRelay && !relays.has(proxy.href)) relays.set(proxy.href, new RelayProcess(proxy, environment, limit));
      this.#proxies.set(scheme, relays.get(proxy.href) ?? proxy.origin);
    }
  }

  /** A worker has no `DATABASE_URL`, so each claim says where the database is. */
  protectDatabase(database: HostAndPort): void {
    if (this.limit !== undefined) protectDatabase(this.limit, database, this.#serverUrl);
  }

  /**
   * The variables to add to `own`, which are the stack's. A stack with its own proxy keeps it, and its `NO_PROXY` adds
   * to the worker's.
   */
  async variables(paths: RunPaths, own: Environment): Promise<Record<string, string>> {
    const proxy = await this.#proxyVariables(paths, own);
    // Most of these outrank `SSL_CERT_FILE`, and would hide the authority that the stack names there.
    if (this.#authorities === undefined || own.SSL_CERT_FILE !== undefined) return proxy;
    const file = await writeAuthorities(paths, this.#authorities);
    const names = AUTHORITY_VARIABLES.filter((name) => own[name] === undefined);
    return { ...proxy, ...Object.fromEntries(names.map((name) => [name, file])) };
  }

  /**
   * The module proxy is exempt by `NO_PROXY`, and not by git's `http.URL.proxy`, which would also hold for GitHub when
   * the module proxy redirects there.
   */
  async #proxyVariables(paths: RunPaths, own: Environment): Promise<Record<string, string>> {
    const direct = [...new Set([...directHosts(own), ...this.#direct])];
    if (!Object.keys(own).some((name) => /^(https?|all)_proxy$/i.test(name))) {
      if (direct.includes("*")) return {};
      const addresses: Partial<Record<Scheme, string>> = {};
      for (const [scheme, way] of this.#proxies)
        addresses[scheme] = typeof way === "string" ? way : await way.serve(paths);
      return proxyVariables(addresses, direct);
    }
    const listed = given(own, "no_proxy") ?? given(own, "NO_PROXY");
    const exempt = listed === "*" ? listed : [listed ?? [], "127.0.0.1"].flat().join(",");
    return { no_proxy: exempt, NO_PROXY: exempt };
  }

  close(): void {
    for (const way of this.#proxies.values()) if (way instanceof RelayProcess) way.close();
    this.limit?.close();
  }
}
