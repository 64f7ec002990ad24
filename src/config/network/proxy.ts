import { BlockList, isIP } from "node:net";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { type Environment, given } from "../environment/environment.ts";

/** `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, read once and in one way for Planlock, git and the tools in a run. */

export const SCHEMES = ["http", "https"] as const;
export type Scheme = (typeof SCHEMES)[number];

/** From a proxy, these lead to the proxy's own machine and its cloud role. Some tools read no ranges. */
const ALWAYS_DIRECT = ["localhost", "127.0.0.1", "::1", "169.254.169.254", "127.0.0.0/8", "169.254.0.0/16"];

const REMEDY =
  "Set it to an `http://` or `https://` address, such as `http://USER:PASSWORD@proxy.example.com:3128`, with the password percent-encoded.";

export interface Proxy {
  /** With its port, which git would otherwise take to be 1080, and without credentials. */
  origin: string;
  /** With its credentials, so it is never logged. */
  href: string;
  /** The value of `Proxy-Authorization`. */
  authorization: string | undefined;
}

/** Lower case wins, as in git. */
function nameIn(environment: Environment, lower: string): string {
  return given(environment, lower) === undefined ? lower.toUpperCase() : lower;
}

function parseProxy(text: string): Proxy | undefined {
  try {
    const { protocol, hostname, port, username, password, pathname, search, hash } = new URL(
      text.includes("://") ? text : `http://${text}`,
    );
    // A `/`, `?` or `#` in a password makes a host of the user's name.
    if (!/^https?:$/.test(protocol) || pathname + search + hash !== "/") return undefined;
    const host = `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;
    const origin = `${protocol}//${host}`;
    if (username + password === "") return { origin, href: origin, authorization: undefined };
    const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64");
    return { origin, href: `${protocol}//${username}:${password}@${host}`, authorization: `Basic ${login}` };
  } catch {
    return undefined;
  }
}

export function hasProxy(environment: Environment): boolean {
  return SCHEMES.some((scheme) => given(environment, nameIn(environment, `${scheme}_proxy`)) !== undefined);
}

export function proxyProblems(environment: Environment): Problem[] {
  return SCHEMES.map((scheme) => nameIn(environment, `${scheme}_proxy`))
    .filter((name) => given(environment, name) !== undefined && !parseProxy(given(environment, name) ?? ""))
    .map((name) => ({ summary: `${code(name)} is not valid.`, remedy: REMEDY }));
}

/** Each stands for a name with its subdomains, an address, or a range. A name or an address may have a port. */
export function directHosts(environment: Environment): string[] {
  const listed = given(environment, nameIn(environment, "no_proxy")) ?? "";
  const entries = listed.split(/[\s,]+/).map((entry) => entry.toLowerCase().replace(/^\*?\./, ""));
  return [...new Set([...entries.filter(Boolean), ...ALWAYS_DIRECT])];
}

/** Throws for a setting that is not valid, rather than go round the proxy. */
export function proxyOf(environment: Environment, scheme: Scheme): Proxy | undefined {
  const name = nameIn(environment, `${scheme}_proxy`);
  const text = given(environment, name);
  if (text === undefined || directHosts(environment).includes("*")) return undefined;
  const proxy = parseProxy(text);
  if (proxy === undefined) throw new Error(`${code(name)} is not valid. ${REMEDY}`);
  return proxy;
}

function covers(entry: string, host: string, port: string): boolean {
  const [, name = entry, onlyPort = port] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (onlyPort !== port) return false;
  const [network = "", bits] = name.split("/");
  if (isIP(host) === 0 || isIP(network) !== isIP(host)) return `.${host}`.endsWith(`.${name}`) && isIP(host) === 0;
  const [family, width] = isIP(host) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  if (bits !== undefined && !(/^\d+$/.test(bits) && Number(bits) <= width)) return false;
  const range = new BlockList();
  range.addSubnet(network, Number(bits ?? width), family);
  return range.check(host, family);
}

export function proxyFor({ protocol, hostname, port }: URL, environment: Environment): Proxy | undefined {
  const scheme = protocol === "https:" ? "https" : "http";
  const host = hostname.replace(/^\[|[\].]$/g, "");
  const isDirect = (entry: string): boolean => covers(entry, host, port || (scheme === "https" ? "443" : "80"));
  return directHosts(environment).some(isDirect) ? undefined : proxyOf(environment, scheme);
}

/** For another program, in both cases, since each reads only some. Nothing where no proxy is set. */
export function proxyVariables(
  addresses: Partial<Record<Scheme, string | undefined>>,
  direct: readonly string[],
): Record<string, string> {
  const set = SCHEMES.flatMap((scheme): [string, string][] => {
    const address = addresses[scheme];
    return address === undefined ? [] : [[`${scheme}_proxy`, address]];
  });
  if (set.length > 0) set.push(["no_proxy", direct.join(",")]);
  return Object.fromEntries(set.flatMap(([name, value]) => [name, name.toUpperCase()].map((each) => [each, value])));
}
