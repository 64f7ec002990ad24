import { type Environment, given } from "../../src/config/environment/environment.ts";
import { authorityBundle } from "../../src/config/network/authorities.ts";
import { directHosts, proxyOf, proxyVariables, type Scheme, SCHEMES } from "../../src/config/network/proxy.ts";
import { writeAuthorities } from "../engines/tools-directory.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import { type ProxyRelay, startProxyRelay } from "./proxy-relay.ts";

/** Go and OpenSSL, git, curl, the AWS tools, Python's requests, and Node. */
const AUTHORITY_VARIABLES = [
  "SSL_CERT_FILE",
  "GIT_SSL_CAINFO",
  "CURL_CA_BUNDLE",
  "AWS_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "NODE_EXTRA_CA_CERTS",
];

/** The worker's proxy and private certificate authority, as the tools in its runs get them. */
export class RunNetwork {
  readonly #addresses: Partial<Record<Scheme, string>> = {};
  readonly #relays: ProxyRelay[] = [];
  readonly #direct: string[];
  readonly #authorities: string | undefined;

  private constructor(environment: Environment) {
    this.#direct = directHosts(environment);
    this.#authorities = authorityBundle(environment);
  }

  static async open(environment: Environment): Promise<RunNetwork> {
    const network = new RunNetwork(environment);
    for (const scheme of SCHEMES) {
      const proxy = proxyOf(environment, scheme);
      if (proxy === undefined) continue;
      const relay = proxy.authorization === undefined ? undefined : await startProxyRelay(proxy);
      if (relay !== undefined) network.#relays.push(relay);
      network.#addresses[scheme] = relay?.href ?? proxy.origin;
    }
    return network;
  }

  /**
   * The variables to add to `own`, which are the stack's. A stack with its own proxy keeps it, and its `NO_PROXY` adds
   * to the worker's.
   */
  async variables(paths: RunPaths, own: Environment): Promise<Record<string, string>> {
    const proxy = this.#proxyVariables(own);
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
  #proxyVariables(own: Environment): Record<string, string> {
    const direct = [...new Set([...directHosts(own), ...this.#direct])];
    if (!Object.keys(own).some((name) => /^(https?|all)_proxy$/i.test(name)))
      return direct.includes("*") ? {} : proxyVariables(this.#addresses, direct);
    const listed = given(own, "no_proxy") ?? given(own, "NO_PROXY");
    const exempt = listed === "*" ? listed : [listed ?? [], "127.0.0.1"].flat().join(",");
    return { no_proxy: exempt, NO_PROXY: exempt };
  }

  close(): void {
    for (const relay of this.#relays) relay.close();
  }
}
