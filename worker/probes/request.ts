import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { get as getPlainly } from "node:http";
import { get as getSecurely } from "node:https";
import { BlockList, isIP } from "node:net";
import { errorCode } from "../faults.ts";
import { lookupAmong, portOf } from "../network/limit/destination.ts";
import { isDenied, type Rule } from "../network/limit/rules.ts";
import { pause } from "../waiting.ts";

export type Resolver = (hostname: string) => Promise<LookupAddress[]>;

/** `refused` is an address that no later attempt may reach either. */
export type Answer = { kind: "status"; status: number } | { kind: "none" | "refused"; seen: string };

function ranges(...subnets: [network: string, prefix: number][]): (address: string) => boolean {
  const family = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");
  const list = new BlockList();
  for (const [network, prefix] of subnets) list.addSubnet(network, prefix, family(network));
  return (address) => list.check(address, family(address));
}

/** With the two clouds' metadata services that lie outside the link-local ranges. */
const isLinkLocal = ranges(["169.254.0.0", 16], ["fe80::", 10], ["fd00:ec2::", 32], ["100.100.100.200", 32]);
const isThisMachine = ranges(["127.0.0.0", 8], ["0.0.0.0", 8], ["::", 127]);

const OFF_LIMITS: Answer = {
  kind: "refused",
  seen: "its host leads to a link-local or loopback address: correct its DNS record, or probe another host",
};

const DENIED: Answer = {
  kind: "refused",
  seen: "the network limit denies its address: probe another host, or ask an operator to add it to `network.allow`",
};

const FAILURES: Readonly<Record<string, string>> = {
  ECONNREFUSED: "connection refused",
  ECONNRESET: "connection closed without an answer",
  ENOTFOUND: "host not found",
  EAI_AGAIN: "host not found",
};

/** An error's message may quote the address, so only its code is used. */
function failure(error: unknown): Answer {
  const name = errorCode(error) ?? "unknown error";
  const what = /CERT|SSL|TLS|SIGNATURE|EPROTO/.test(name) ? "no trusted TLS connection" : "no answer";
  return { kind: "none", seen: FAILURES[name] ?? `${what} (${name})` };
}

/** A stack can often write the DNS records of a listed domain, so a name may not lead to the worker itself either. */
function isOffLimits(host: string, address: string): boolean {
  const saysSo = isIP(host) !== 0 || /(^|\.)localhost$/.test(host);
  return isLinkLocal(address) || (isThisMachine(address) && !saysSo);
}

async function ask(url: URL, resolver: Resolver, rules: readonly Rule[], signal: AbortSignal): Promise<Answer> {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const found = isIP(host) === 0 ? await resolver(host) : [{ address: host, family: isIP(host) }];
  if (found.length === 0 || found.some(({ address }) => isOffLimits(host, address))) return OFF_LIMITS;
  if (found.some(({ address }) => isDenied(rules, address, portOf(url)))) return DENIED;
  signal.throwIfAborted();
  const checked = lookupAmong(found.map(({ address }) => address));
  const get = url.protocol === "https:" ? getSecurely : getPlainly;
  const headers = { "user-agent": "planlock", accept: "*/*" };
  return new Promise((resolve, reject) => {
    get(url, { headers, agent: false, lookup: checked, signal })
      .on("response", ({ statusCode = 0 }) => resolve({ kind: "status", status: statusCode }))
      .on("error", reject);
  });
}

/** One GET, of which only the status is read. */
export async function request(
  url: URL,
  timeoutMs: number,
  signal: AbortSignal,
  resolver: Resolver = (hostname) => lookup(hostname, { all: true }),
  rules: readonly Rule[] = [],
): Promise<Answer> {
  const ended = new AbortController();
  const wanted = AbortSignal.any([signal, ended.signal]);
  const silence = pause(timeoutMs, wanted).then((): Answer => ({
    kind: "none",
    seen: `no answer in ${timeoutMs / 1000} s`,
  }));
  return Promise.race([ask(url, resolver, rules, wanted).catch(failure), silence]).finally(() => ended.abort());
}
